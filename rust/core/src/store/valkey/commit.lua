-- Applies a transaction once, if all that it read is unchanged. Returns whether it is applied.
-- KEYS[1] counts the writer's commits, and ARGV[1] is this one's number. Each further key has
-- three arguments: a step, a record's name and a value. Checks come before writes.
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then return 1 end
local counted = false
for i = 2, #KEYS do
  local key, step, name, value = KEYS[i], ARGV[3 * i - 4], ARGV[3 * i - 3], ARGV[3 * i - 2]
  if step == 'is' then
    if redis.call('HGET', key, name) ~= value then return 0 end
  elseif step == 'absent' then
    if redis.call('HEXISTS', key, name) == 1 then return 0 end
  else
    -- A full server refuses only a script's first write, so this one fails before any record changes.
    counted = counted or redis.call('SET', KEYS[1], ARGV[1], 'EX', 7 * 86400)
    if step == 'set' then
      redis.call('HSET', key, name, value)
    elseif step == 'delete' then
      redis.call('HDEL', key, name)
    else
      redis.call('XADD', key, '0-*', '', value)
    end
  end
end
return 1

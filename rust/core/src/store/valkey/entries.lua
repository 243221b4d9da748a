-- Cached values, which leave in the order they came. ARGV[1] names the action.
local values, expiry, order, totals = unpack(KEYS)
local most_bytes, most_entries = tonumber(ARGV[2]), tonumber(ARGV[3])
-- No one call may stall the server for long.
local MOST_DROPPED = 1000
local actions = {}

local function bytes()
  return tonumber(redis.call('HGET', totals, 'bytes') or 0)
end

function actions.remove(key)
  local size = redis.call('HSTRLEN', values, key)
  -- A full server allows this write, and then the rest of the script.
  if redis.call('HDEL', values, key) == 0 then return end
  redis.call('ZREM', expiry, key)
  redis.call('ZREM', order, key)
  redis.call('HINCRBY', totals, 'bytes', 0 - size)
end

local function evict(dropped)
  while dropped < MOST_DROPPED and (bytes() > most_bytes or redis.call('HLEN', values) > most_entries) do
    actions.remove(redis.call('ZRANGE', order, 0, 0)[1])
    dropped = dropped + 1
  end
  return dropped
end

function actions.get(key, now)
  local expires = redis.call('ZSCORE', expiry, key)
  return expires and tonumber(expires) > tonumber(now) and redis.call('HGET', values, key)
end

function actions.put(key, value, expires)
  redis.call('HINCRBY', totals, 'bytes', #value - redis.call('HSTRLEN', values, key))
  redis.call('HSET', values, key, value)
  redis.call('ZADD', expiry, expires, key)
  redis.call('ZADD', order, redis.call('HINCRBY', totals, 'puts', 1), key)
  evict(0)
end

function actions.prune(now)
  local expired = redis.call('ZRANGE', expiry, '-inf', now, 'BYSCORE', 'LIMIT', 0, MOST_DROPPED)
  for _, key in ipairs(expired) do actions.remove(key) end
  return evict(#expired)
end

function actions.contents(now)
  return {redis.call('HLEN', values), redis.call('ZCOUNT', expiry, '-inf', now), bytes()}
end

return actions[ARGV[1]](unpack(ARGV, 4))

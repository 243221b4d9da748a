-- wrk's reading of the same files as locustfile.py. Arguments: the file, then names and values of headers.
local requests, headers, sent = {}, {}, 0
local base = (os.time() % 100000) * 1000000

local function formatted(method, path, body, numbers)
  local own = {}
  for name, value in pairs(headers) do own[name] = value:gsub("@[NG]@", numbers) end
  return wrk.format(method, path, own, body ~= "" and body:gsub("@N@", numbers) or nil)
end

function init(arguments)
  for index = 2, #arguments, 2 do headers[arguments[index]] = arguments[index + 1] end
  for line in io.lines(arguments[1]) do
    local method, path, body = line:match("([^\t]*)\t([^\t]*)\t(.*)")
    -- One that never varies is formatted once, or wrk would be slower than the server.
    local whole = formatted(method, path, body, {})
    table.insert(requests, whole:find("@[NG]@") and { method, path, body } or whole)
  end
end

function request()
  sent = sent + 1
  local next = requests[sent % #requests + 1]
  if type(next) == "string" then return next end
  local numbers = { ["@N@"] = string.format("%d", base + sent), ["@G@"] = string.format("%d", (base + sent) / 20) }
  return formatted(next[1], next[2], next[3], numbers)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"requests": %d, "per_second": %f, "p50_ms": %f, "p99_ms": %f, "errors": %d}\n',
    summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end

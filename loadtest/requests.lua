-- wrk's reading of the same files as locustfile.py. Arguments: the file, then names and values of headers.
local requests, headers, sent = {}, {}, 0
local base = (os.time() % 100000) * 1000000

function init(arguments)
  for line in io.lines(arguments[1]) do
    table.insert(requests, { line:match("([^\t]*)\t([^\t]*)\t(.*)") })
  end
  for index = 2, #arguments, 2 do headers[arguments[index]] = arguments[index + 1] end
end

function request()
  sent = sent + 1
  local method, path, body = unpack(requests[sent % #requests + 1])
  local number, own = string.format("%d", base + sent), {}
  local numbers = { ["@N@"] = number, ["@G@"] = string.format("%d", (base + sent) / 20) }
  for name, value in pairs(headers) do own[name] = value:gsub("@[NG]@", numbers) end
  return wrk.format(method, path, own, body ~= "" and body:gsub("@N@", number) or nil)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"requests": %d, "per_second": %f, "p50_ms": %f, "p99_ms": %f, "errors": %d}\n',
    summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end

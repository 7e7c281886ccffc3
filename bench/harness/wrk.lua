-- Arguments: the method, a file with one body a line, then each header's name and value.
-- wrk would call a response() for every request, and a request() too, so one body needs neither.

local requests, turn = {}, 0

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function init(args)
  wrk.method = args[1]
  for i = 3, #args, 2 do wrk.headers[args[i]] = args[i + 1] end
  for body in io.lines(args[2]) do
    wrk.body = body
    table.insert(requests, wrk.format())
  end
  if #requests < 2 then request = nil end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"calls": %d, "duration_us": %d, "p99_us": %d, "mean_us": %f, "bad_statuses": %d, "socket_errors": %d}',
    summary.requests, summary.duration, latency:percentile(99), latency.mean, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout))
end

-- One call of a counter; see counter.go, whose localCounter does the same.
--
-- KEYS[1] is a hash. Each partition has a field that holds its share, and "totals" holds their sum.
-- A share is seven integers: the epoch, then rows entered and rejected for each of the three stages.
-- The reply is a status, the six totals, and for a refusal its row, stage, kind and two counts.
local UNBUILT, FENCED, GRANTED, REFUSED = 0, 1, 2, 3
local key, call = KEYS[1], cjson.decode(ARGV[1])

if not call.rebuild and redis.call('EXISTS', key) == 0 then
  return { UNBUILT }
end

local function read(field)
  local share, i = { 0, 0, 0, 0, 0, 0, 0 }, 0
  for number in string.gmatch(redis.call('HGET', key, field) or '', '%d+') do
    i = i + 1
    share[i] = tonumber(number)
  end
  return share
end

local totals, shares = read('totals'), {}

local function held(field)
  return shares[field] or read(field)
end

local function replace(field, share)
  local old = held(field)
  for i = 2, 7 do
    totals[i] = totals[i] + share[i] - old[i]
  end
  shares[field] = share
end

local function finish(status, refusal)
  shares.totals = totals
  for field, share in pairs(shares) do
    redis.call('HSET', key, field, string.format('%d %d %d %d %d %d %d', unpack(share)))
  end
  redis.call('EXPIRE', key, call.lifetime)
  return { status, totals[2], totals[3], totals[4], totals[5], totals[6], totals[7], unpack(refusal or {}) }
end

for _, report in ipairs(call.reports) do
  local old, share = held(report.field), report.share
  if share[1] == old[1] then
    for i = 2, 7 do
      share[i] = math.max(share[i], old[i])
    end
  end
  if share[1] >= old[1] then
    replace(report.field, share)
  end
end

for _, entry in ipairs(call.shares) do
  if held(entry.field)[1] > entry.share[1] then
    return finish(FENCED)
  end
end
for _, entry in ipairs(call.shares) do
  replace(entry.field, entry.share)
end

-- Returns the first row of a run that a stage refuses, counted from 1, the kind of limit, and the
-- stage's counts with that row.
local function judge(stage, rejects, rows)
  local limit, entered, rejected = call.limits[stage], totals[2 * stage], totals[2 * stage + 1]
  local most, ratio, warm = limit.max_error_records, limit.max_error_ratio, limit.max_error_ratio_min_records
  if not rejects then
    if ratio > 0 and entered < warm and warm <= entered + rows and rejected / warm > ratio then
      return warm - entered, 1, warm, rejected
    end
    return nil
  end
  for i = 1, rows do
    if most > 0 and rejected + i > most then
      return i, 0, entered + i, rejected + i
    elseif ratio > 0 and entered + i >= warm and (rejected + i) / (entered + i) > ratio then
      return i, 1, entered + i, rejected + i
    end
  end
  return nil
end

local done = 0
for _, run in ipairs(call.runs) do
  local share, last, rejects, rows = call.shares[run[1] + 1].share, run[2] + 1, run[3] == 1, run[4]
  local refusal
  for stage = 1, last do
    local at, kind, entered, rejected = judge(stage, rejects and stage == last, rows)
    if at then
      rows = at - 1
      refusal = { done + rows, stage - 1, kind, entered, rejected }
    end
  end
  for _, counts in ipairs({ share, totals }) do
    for stage = 1, last do
      counts[2 * stage] = counts[2 * stage] + rows
    end
    if rejects then
      counts[2 * last + 1] = counts[2 * last + 1] + rows
    end
  end
  if refusal then
    return finish(REFUSED, refusal)
  end
  done = done + rows
end
return finish(GRANTED)

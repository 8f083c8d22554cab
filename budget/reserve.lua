-- One call of a counter; see counter.go, whose localCounter does the same.
--
-- KEYS[1] is a hash of MessagePack values. A scope is its stage's digit, then its table's name.
--   p:PARTITION        { epoch, rows consumed, its reservation as a list of { scope, entered, rejected } }
--   c:PARTITION SCOPE  its committed counts, as a map from a slot's end to { entered, rejected }
--   t:SCOPE            the same for all partitions together
--   r:SCOPE            all reservations together, as { entered, rejected }
-- The reply is a status, the time, and the entered and rejected totals of each demand.
local UNBUILT, FENCED, GRANTED, REFUSED = 0, 1, 2, 3
local key, call = KEYS[1], cjson.decode(ARGV[1])

-- Every call begins with a write, so that a server which refuses them is never taken for one that is back.
redis.call('HSET', key, call.rebuild and 'built' or 'asked', 1)
if not redis.call('HGET', key, 'built') then
  redis.call('EXPIRE', key, 0)
  return { UNBUILT }
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local opened = {}

-- Returns a field's value, which is written back at the end.
local function open(field, empty)
  if not opened[field] then
    local packed = redis.call('HGET', key, field)
    opened[field] = packed and cmsgpack.unpack(packed) or empty
  end
  return opened[field]
end

local function finish(reply)
  for field, value in pairs(opened) do
    redis.call('HSET', key, field, cmsgpack.pack(value))
  end
  redis.call('EXPIRE', key, call.lifetime)
  return reply
end

local function has_expired(scope, slot_end)
  local window = call.windows[tonumber(string.sub(scope, 1, 1)) + 1]
  return window > 0 and slot_end <= now - window
end

local function open_slots(prefix, scope)
  local field = prefix .. scope
  if not opened[field] then
    for slot_end in pairs(open(field, {})) do
      if has_expired(scope, slot_end) then
        opened[field][slot_end] = nil
      end
    end
  end
  return opened[field]
end

local function reserve(account, additions)
  for sign, list in pairs({ [-1] = account[3], [1] = additions }) do
    for _, added in ipairs(list) do
      local sum = open('r:' .. added[1], { 0, 0 })
      sum[1], sum[2] = sum[1] + sign * added[2], sum[2] + sign * added[3]
    end
  end
  account[3] = additions
end

-- Returns a partition's account, without a reservation that the share has outdated.
local function advance(share)
  local account = open('p:' .. share.partition, { 0, 0, {} })
  if share.epoch > account[1] or share.epoch == account[1] and share.consumed > account[2] then
    account[1], account[2] = share.epoch, share.consumed
    reserve(account, {})
  end
  return account
end

for _, report in ipairs(call.reports) do
  advance(report)
  for _, cell in ipairs(report.cells) do
    if not has_expired(cell.scope, cell.slot_end) then
      local own, all = open_slots('c:' .. report.partition .. ' ', cell.scope), open_slots('t:', cell.scope)
      local held, sum = own[cell.slot_end] or { 0, 0 }, all[cell.slot_end] or { 0, 0 }
      local entered, rejected = math.max(held[1], cell.entered), math.max(held[2], cell.rejected)
      own[cell.slot_end], all[cell.slot_end] = { entered, rejected }, { sum[1] + entered - held[1], sum[2] + rejected - held[2] }
    end
  end
end

for _, share in ipairs(call.shares) do
  local account = advance(share)
  if account[1] > share.epoch or account[2] > share.consumed then
    return finish({ FENCED })
  end
end
for _, share in ipairs(call.shares) do
  reserve(advance(share), {})
end

-- A demand lists its rejections by their places among its own rows, from 1.
local function refuses(rule, demand, entered, rejected)
  if rule.records > 0 then
    return #demand.rejections > 0 and rejected + #demand.rejections > rule.records
  end
  local function too_much(ratio)
    return ratio > rule.ratio or rule.is_alert and ratio == rule.ratio
  end
  local when_warm = rejected
  for i, place in ipairs(demand.rejections) do
    if entered + place <= rule.warm_up then
      when_warm = rejected + i
    elseif too_much((rejected + i) / (entered + place)) then
      return true
    end
  end
  return entered < rule.warm_up and rule.warm_up <= entered + demand.entered and too_much(when_warm / rule.warm_up)
end

local reply = { GRANTED, now }
for _, demand in ipairs(call.demands) do
  local entered, rejected = unpack(open('r:' .. demand.scope, { 0, 0 }))
  for _, sum in pairs(open_slots('t:', demand.scope)) do
    entered, rejected = entered + sum[1], rejected + sum[2]
  end
  for _, rule in ipairs(demand.rules) do
    if refuses(rule, demand, entered, rejected) then
      reply[1] = REFUSED
    end
  end
  table.insert(reply, entered)
  table.insert(reply, rejected)
end

if reply[1] == GRANTED then
  for _, share in ipairs(call.shares) do
    local additions = {}
    for i, cell in ipairs(share.cells) do
      additions[i] = { cell.scope, cell.entered, cell.rejected }
    end
    reserve(advance(share), additions)
  end
end
return finish(reply)

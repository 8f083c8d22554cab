-- Names a command of reserve.lua's that the user may not run, and changes nothing. Redis 6 cannot tell.
-- ARGV[1] is 1 where the counter also asks for the server's history.
local key = KEYS[1]
local needed = { { 'evalsha', 'sha', 1, key }, { 'exists', key }, { 'hget', key, 'f' }, { 'hset', key, 'f', 1 }, { 'expire', key, 1 }, { 'time' } }
if ARGV[1] == '1' then
  table.insert(needed, { 'info', 'replication' })
end
for _, command in ipairs(needed) do
  if redis.acl_check_cmd and not redis.acl_check_cmd(unpack(command)) then
    return redis.error_reply('NOPERM this user needs +' .. command[1] .. ' and ~spillway:v1:*')
  end
end
return 1

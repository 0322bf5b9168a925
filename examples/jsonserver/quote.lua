-- A wrk script that posts a cart of about 10 KiB and accepts a gzip response.
local items = {}
for i = 1, 210 do
  items[i] = string.format('{"sku":"sku-%06d","quantity":%d,"cents":%d}',
    math.random(999999), math.random(20), math.random(99999))
end

wrk.method = "POST"
wrk.body = "[" .. table.concat(items, ",") .. "]"
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Accept-Encoding"] = "gzip"

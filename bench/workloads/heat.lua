-- Heat spreading over a SIZE x SIZE plate, by a five-point stencil: the total after STEPS steps.
local STEPS, RATE = 400, 0.2

local function diffuse(from, to, n)
  for y = 1, n - 2 do
    for at = y * n + 2, y * n + n - 1 do
      local around = from[at - n] + from[at - 1] + from[at + 1] + from[at + n]
      to[at] = from[at] + RATE * (around - 4.0 * from[at])
    end
  end
end

local size = tonumber(arg[1])
local plate, later = {}, {}
for i = 1, size * size do
  plate[i] = 20.0 + (i - 1) % 61
  later[i] = plate[i]
end
for _ = 1, STEPS, 2 do
  diffuse(plate, later, size)
  diffuse(later, plate, size)
end

local total = 0.0
for i = 1, size * size do total = total + plate[i] * ((i - 1) % 7 + 1) end
print(string.format("%.17g", total))

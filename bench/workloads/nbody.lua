-- The energy of twelve bodies under gravity after SIZE steps. Vectors are spelled out, since a table for each would allocate.
local sqrt = math.sqrt
local COUNT, DT, SOFTENING = 12, 0.001, 0.01

local function advance(bodies)
  for i = 1, #bodies do
    local a = bodies[i]
    for j = i + 1, #bodies do
      local b = bodies[j]
      local x, y, z = a.x - b.x, a.y - b.y, a.z - b.z
      local squared = x * x + y * y + z * z + SOFTENING
      local pull = DT / (squared * sqrt(squared))
      local on_a, on_b = b.mass * pull, a.mass * pull
      a.vx, a.vy, a.vz = a.vx - x * on_a, a.vy - y * on_a, a.vz - z * on_a
      b.vx, b.vy, b.vz = b.vx + x * on_b, b.vy + y * on_b, b.vz + z * on_b
    end
  end
  for i = 1, #bodies do
    local a = bodies[i]
    a.x, a.y, a.z = a.x + a.vx * DT, a.y + a.vy * DT, a.z + a.vz * DT
  end
end

local function energy(bodies)
  local total = 0.0
  for i, a in ipairs(bodies) do
    total = total + 0.5 * a.mass * (a.vx * a.vx + a.vy * a.vy + a.vz * a.vz)
    for j = i + 1, #bodies do
      local b = bodies[j]
      local x, y, z = a.x - b.x, a.y - b.y, a.z - b.z
      total = total - a.mass * b.mass / sqrt(x * x + y * y + z * z + SOFTENING)
    end
  end
  return total
end

local bodies = {}
for i = 0, COUNT - 1 do
  local x, y, z = i % 3 - 1, i % 4 - 1.5, i % 5 - 2
  bodies[i + 1] = { x = x, y = y, z = z, vx = -0.25 * y, vy = 0.25 * x, vz = 0.0, mass = 1.0 + 0.125 * i }
end
for _ = 1, tonumber(arg[1]) do advance(bodies) end
print(string.format("%.17g", energy(bodies)))

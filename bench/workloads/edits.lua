-- The edit distance between two pseudo-random DNA strings of SIZE letters, by dynamic programming.
local byte, floor, min = string.byte, math.floor, math.min
local BASES = { "A", "C", "G", "T" }

local function invent(length, seed)
  local letters = {}
  for i = 1, length do
    seed = (seed * 1664525 + 1013904223) % 4294967296
    letters[i] = BASES[floor(seed / 1073741824) + 1]
  end
  return table.concat(letters)
end

local function distance(a, b)
  local previous, current = {}, {}
  for j = 0, #b do previous[j], current[j] = j, 0 end
  for i = 1, #a do
    current[0] = i
    for j = 1, #b do
      -- A difference, not a test: an unpredictable branch would leave the compiled trace.
      local replace = previous[j - 1] + min(math.abs(byte(a, i) - byte(b, j)), 1)
      current[j] = min(replace, min(previous[j], current[j - 1]) + 1)
    end
    previous, current = current, previous
  end
  return previous[#b]
end

local size = tonumber(arg[1])
print(string.format("%.0f", distance(invent(size, 1), invent(size, 2))))

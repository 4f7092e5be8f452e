-- The ways to place SIZE queens on a board so that none attacks another, by backtracking.
-- The first queen stays in the left half, as the rest are mirror images.
local size = tonumber(arg[1])
local columns, rising, falling, solutions = {}, {}, {}, 0
for i = 1, 2 * size do columns[i], rising[i], falling[i] = false, false, false end

local function place(row)
  if row > size then
    solutions = solutions + 1
    return
  end
  for column = 1, row == 1 and math.floor(size / 2) or size do
    local up, down = row + column, row - column + size
    if not (columns[column] or rising[up] or falling[down]) then
      columns[column], rising[up], falling[down] = true, true, true
      place(row + 1)
      columns[column], rising[up], falling[down] = false, false, false
    end
  end
end

place(1)
print(string.format("%.0f", solutions))

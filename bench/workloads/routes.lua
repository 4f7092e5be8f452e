-- Dijkstra's shortest paths over a pseudo-random graph of SIZE nodes, whose edge list and heap grow as needed:
-- the sum of all distances from each of the first SOURCES nodes. Each field has an array, so that nothing allocates per entry.
local floor = math.floor
local DEGREE, SOURCES, FAR = 4, 100, 1000000000
local size = tonumber(arg[1])
local targets, weights, next_edge, first_edge = {}, {}, {}, {}

local function connect(from, to, weight)
  local at = #targets + 1
  targets[at], weights[at], next_edge[at] = to, weight, first_edge[from]
  first_edge[from] = at
end

local function push(heap, distance, node)
  local distances, nodes, at = heap.distances, heap.nodes, heap.length + 1
  heap.length = at
  while at > 1 and distances[floor(at / 2)] > distance do
    local parent = floor(at / 2)
    distances[at], nodes[at] = distances[parent], nodes[parent]
    at = parent
  end
  distances[at], nodes[at] = distance, node
end

local function pop(heap)
  local distances, nodes, count = heap.distances, heap.nodes, heap.length - 1
  local top_distance, top_node, distance, node = distances[1], nodes[1], distances[count + 1], nodes[count + 1]
  local at = 1
  while 2 * at <= count do
    local child = 2 * at
    if child < count and distances[child + 1] < distances[child] then child = child + 1 end
    if distances[child] >= distance then break end
    distances[at], nodes[at] = distances[child], nodes[child]
    at = child
  end
  distances[at], nodes[at], heap.length = distance, node, count
  return top_distance, top_node
end

local function distances_from(source)
  local best, heap, sum = {}, { distances = {}, nodes = {}, length = 0 }, 0
  for node = 1, size do best[node] = FAR end
  best[source] = 0
  push(heap, 0, source)
  while heap.length > 0 do
    local nearest, node = pop(heap)
    if nearest <= best[node] then
      sum = sum + nearest
      local e = first_edge[node]
      while e > 0 do
        local distance, to = nearest + weights[e], targets[e]
        if distance < best[to] then
          best[to] = distance
          push(heap, distance, to)
        end
        e = next_edge[e]
      end
    end
  end
  return sum
end

local state = 1
for node = 1, size do
  first_edge[node] = 0
  for _ = 1, DEGREE do
    state = (state * 1664525 + 1013904223) % 4294967296
    connect(node, floor(state / 256) % size + 1, 1 + floor(state / 33554432))
  end
end

local total = 0
for source = 1, math.min(SOURCES, size) do total = total + distances_from(source) end
print(string.format("%.0f", total))

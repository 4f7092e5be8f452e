-- Drives Neovim, with the set-up in editors/neovim, through a session. scripts/checks/neovim runs it.

-- Past this the server counts as hung. It is no measure of speed.
local PATIENCE_MS = 1200000

local function wait_for(what, condition)
  assert(vim.wait(PATIENCE_MS, condition, 10), "gave up waiting for " .. what)
end

local function expect(found, expected)
  assert(vim.deep_equal(found, expected), "expected " .. vim.inspect(expected) .. ", found " .. vim.inspect(found))
end

local function lines(buffer)
  return vim.api.nvim_buf_get_lines(buffer, 0, -1, true)
end

local function keys(typed)
  vim.api.nvim_feedkeys((typed:gsub("<Esc>", "\27")), "ntx", false)
end

local function diagnostics(count)
  wait_for(count .. " diagnostics", function()
    return #vim.diagnostic.get(0) == count
  end)
  return vim.diagnostic.get(0)
end

local function session()
  local folder = vim.fn.tempname() .. "/mon café"
  vim.fn.mkdir(folder, "p")
  vim.fn.writefile({ "gitdir: elsewhere" }, folder .. "/.git")
  vim.fn.writefile({ "struct Box { int width, height; }" }, folder .. "/shapes.cmm")
  vim.fn.writefile({ 'import "shapes.cmm";\r', "Box  box;\r", '<<"é😀",bx.width;\r' }, folder .. "/main.cmm")

  -- Opening.
  vim.cmd("edit " .. vim.fn.fnameescape(folder .. "/main.cmm"))
  local main = vim.api.nvim_get_current_buf()
  expect({ vim.bo.filetype, vim.bo.fileformat }, { "cmm", "dos" })
  expect(vim.fn.synIDattr(vim.fn.synID(1, 1, 1), "name"), "cmmKeyword")
  local unknown = diagnostics(1)[1]
  expect({ lines(main)[unknown.lnum + 1]:sub(unknown.col + 1, unknown.end_col) }, { "bx" })
  local client = (vim.lsp.get_clients or vim.lsp.get_active_clients)()[1]
  expect(vim.fn.fnamemodify(client.config.root_dir, ":t"), "mon café")

  -- Editing.
  keys("3Gfbao<Esc>")
  diagnostics(0)
  keys("Go<<box.h<Esc>")
  diagnostics(1)

  -- Completion, in the line that does not parse.
  local params = { textDocument = { uri = vim.uri_from_bufnr(main) }, position = { line = 3, character = 7 } }
  local _, answer = next(vim.lsp.buf_request_sync(main, "textDocument/completion", params, PATIENCE_MS))
  local labels = vim.tbl_map(function(item)
    return item.label
  end, answer.result.items)
  expect(labels, { "width", "height" })
  keys("Aeight;<Esc>")
  diagnostics(0)

  -- Definition, from behind the emoji into a file that is not open.
  keys("3Gfw")
  vim.lsp.buf.definition()
  wait_for("the definition", function()
    return vim.fn.expand("%:t") == "shapes.cmm"
  end)
  local shapes = vim.api.nvim_get_current_buf()
  expect(vim.api.nvim_win_get_cursor(0), { 1, 17 })

  -- Rename.
  vim.lsp.buf.rename("breadth")
  wait_for("the renaming", function()
    return lines(main)[3]:find("breadth")
  end)
  expect(lines(shapes), { "struct Box { int breadth, height; }" })

  -- Formatting.
  vim.api.nvim_set_current_buf(main)
  if vim.lsp.buf.format then
    vim.lsp.buf.format({ timeout_ms = PATIENCE_MS })
  else
    vim.lsp.buf.formatting_sync(nil, PATIENCE_MS)
  end
  expect(lines(main), { 'import "shapes.cmm";', "Box box;", '<<"é😀", box.breadth;', "<<box.height;" })

  -- The imported buffer is not saved, and yet the old name is now the only unknown one.
  keys("Go<<box.width;<Esc>")
  wait_for("the old name's error", function()
    local found = vim.diagnostic.get(0)
    return #found == 1 and found[1].lnum == 4
  end)

  -- Joining lines takes `>>` for no comment leader.
  keys("Go>>int a;<Esc>o>>int b;<Esc>kJ")
  expect(lines(main)[6], ">>int a; >>int b;")
end

local passed, failure = xpcall(session, debug.traceback)
io.stderr:write(passed and "The session passed.\n" or failure .. "\n")
vim.cmd(passed and "qall!" or "cquit!")

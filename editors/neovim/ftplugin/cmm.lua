-- Sets a C-- buffer up, and attaches the language server.

-- By default `>` counts as a comment leader, which joining two `>>` lines would remove.
vim.bo.comments = "s1:/*,mb:*,ex:*/,://"
vim.bo.commentstring = "// %s"
vim.bo.expandtab = true
vim.bo.shiftwidth = 4

-- In a worktree or a submodule, `.git` is a file.
local function repository(folder)
  if vim.fn.getftype(folder .. "/.git") ~= "" then
    return folder
  end
  local parent = vim.fn.fnamemodify(folder, ":h")
  return parent ~= folder and repository(parent) or nil
end

local config = {
  name = "cmm",
  cmd = { vim.g.cmm_path or "cmmc", "lsp" },
  root_dir = repository(vim.fn.expand("%:p:h")),
}

if vim.lsp.start then
  vim.lsp.start(config)
else
  -- Neovim 0.7, which Debian 12 has.
  local running = vim.tbl_filter(function(client)
    return client.name == config.name and client.config.root_dir == config.root_dir
  end, vim.lsp.get_active_clients())[1]
  vim.lsp.buf_attach_client(0, running and running.id or vim.lsp.start_client(config))
  vim.bo.omnifunc = "v:lua.vim.lsp.omnifunc"
end

-- Sets a C-- buffer up, and attaches the language server.

vim.bo.commentstring = "// %s"
vim.bo.expandtab = true
vim.bo.shiftwidth = 4

local git = vim.fn.finddir(".git", vim.fn.escape(vim.fn.expand("%:p:h"), " ,;") .. ";")
local config = {
  name = "cmm",
  cmd = { vim.g.cmm_path or "cmmc", "lsp" },
  root_dir = git ~= "" and vim.fn.fnamemodify(git, ":p:h:h") or nil,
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

autocmd BufNewFile,BufRead *.cmm set filetype=cmm

" Indents by brackets. C's rules would take `<<x;` for the rest of the line above, and `#` for a directive.

if exists("b:did_indent")
  finish
endif
let b:did_indent = 1

setlocal autoindent indentexpr=CmmIndent(v:lnum) indentkeys=0},0),!^F,o,O
let b:undo_indent = "setlocal autoindent< indentexpr< indentkeys<"

function! CmmIndent(line) abort
  let above = prevnonblank(a:line - 1)
  let opens = substitute(getline(above), '//.*', '', '') =~# '[{(]\s*$'
  let closes = getline(a:line) =~# '^\s*[})]'
  return max([0, indent(above) + (opens - closes) * shiftwidth()])
endfunction

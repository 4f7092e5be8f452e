" Colours C-- by its spelling. The language server adds what each name is.

if exists("b:current_syntax")
  finish
endif
let b:current_syntax = "cmm"

syntax keyword cmmKeyword procedure const struct import if else while for break continue return
syntax keyword cmmKeyword PROCEDURE CONST IF ELSE WHILE RETURN
syntax match cmmKeyword "\<tally\ze\s\+\(int\|long\|float\|double\|INT\|FLOAT\)\>"
syntax keyword cmmType bool char int long float double void BOOL CHAR INT FLOAT VOID
syntax keyword cmmBoolean true false TRUE FALSE
syntax match cmmBound "\<range\(Lower\|Upper\)Bound[LFD]\=\>"
syntax match cmmStream "<<\|>>"
syntax match cmmNumber "\<\(0[xX]\w\+\|\d\([eE][+-]\|[[:alnum:]_.]\)*\)"
syntax match cmmEscape "\\\(x\x\x\|.\)" contained
syntax region cmmString start=+"+ end=+"\|$+ contains=cmmEscape
syntax region cmmString start=+'+ end=+'\|$+ contains=cmmEscape
syntax match cmmComment "//.*" contains=@Spell
syntax region cmmComment start="/\*" end="\*/" contains=@Spell

highlight default link cmmKeyword Keyword
highlight default link cmmType Type
highlight default link cmmBoolean Boolean
highlight default link cmmBound Constant
highlight default link cmmStream Statement
highlight default link cmmNumber Number
highlight default link cmmEscape SpecialChar
highlight default link cmmString String
highlight default link cmmComment Comment

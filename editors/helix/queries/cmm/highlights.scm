; C's grammar does not parse C--, so these rules look at single tokens only. Later rules win.

(identifier) @variable
(type_identifier) @variable
(field_identifier) @variable.other.member
(call_expression function: (identifier) @function)
[(primitive_type) "long"] @type.builtin
(number_literal) @constant.numeric
[(true) (false)] @constant.builtin.boolean
(string_literal) @string
(char_literal) @constant.character
(escape_sequence) @constant.character.escape
(comment) @comment
["if" "else" "while" "for" "break" "continue" "return" "const" "struct" "<<" ">>"] @keyword

([(identifier) (type_identifier)] @keyword
  (#match? @keyword "^(procedure|import|if|else|while|for|break|continue|return|const|struct)$"))
; `tally` is a keyword only in front of a type, where C's grammar takes it for one.
((type_identifier) @keyword
  (#eq? @keyword "tally"))
([(identifier) (type_identifier)] @type.builtin
  (#match? @type.builtin "^(bool|char|int|long|float|double|void)$"))
([(identifier) (type_identifier)] @constant.builtin
  (#match? @constant.builtin "^range(Lower|Upper)Bound[LFD]?$"))

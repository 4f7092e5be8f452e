//! The tokens of C--.

use logos::{Lexer, Logos};

use crate::typed::{RangeEnd, RangeKeyword, Scalar};

/// A token's kind. Literals are matched loosely, so that a malformed one is one token with one error.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0C]+")]
#[rustfmt::skip]
#[allow(missing_docs, reason = "each variant shows its spelling")]
pub enum Token {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")] Name,
    #[regex("[0-9]", number)] #[regex(r"\.[0-9]", number)] Number,
    #[token("'", |lexer| quoted(lexer, b'\''))] Char,
    #[token("\"", |lexer| quoted(lexer, b'"'))] Text,
    #[token("//", line_comment)] #[token("/*", block_comment)] Comment,

    #[token("bool", |_| Scalar::Bool)] #[token("BOOL", |_| Scalar::Bool)]
    #[token("char", |_| Scalar::Char)] #[token("CHAR", |_| Scalar::Char)]
    #[token("int", |_| Scalar::Int)] #[token("INT", |_| Scalar::Int)]
    #[token("float", |_| Scalar::Float)] #[token("FLOAT", |_| Scalar::Float)]
    #[token("long", |_| Scalar::Long)] #[token("double", |_| Scalar::Double)]
    Scalar(Scalar),

    #[token("rangeLowerBound", |_| lower(Scalar::Int))] #[token("rangeUpperBound", |_| upper(Scalar::Int))]
    #[token("rangeLowerBoundL", |_| lower(Scalar::Long))] #[token("rangeUpperBoundL", |_| upper(Scalar::Long))]
    #[token("rangeLowerBoundF", |_| lower(Scalar::Float))] #[token("rangeUpperBoundF", |_| upper(Scalar::Float))]
    #[token("rangeLowerBoundD", |_| lower(Scalar::Double))] #[token("rangeUpperBoundD", |_| upper(Scalar::Double))]
    Range(RangeKeyword),

    #[token("true")] #[token("TRUE")] True,
    #[token("false")] #[token("FALSE")] False,
    #[token("void")] #[token("VOID")] Void,
    #[token("procedure")] #[token("PROCEDURE")] Procedure,
    #[token("const")] #[token("CONST")] Const,
    #[token("if")] #[token("IF")] If,
    #[token("else")] #[token("ELSE")] Else,
    #[token("while")] #[token("WHILE")] While,
    #[token("return")] #[token("RETURN")] Return,
    #[token("for")] For,
    #[token("break")] Break,
    #[token("continue")] Continue,
    #[token("struct")] Struct,
    #[token("import")] Import,
    /// The name `tally` at the start of a statement, where a scalar type follows it. Anywhere else it is a name.
    Tally,

    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    /// A `{` where a value starts. Telling the two apart keeps a broken array from ending a block.
    OpenArray,
    /// The `}` of an `OpenArray`.
    CloseArray,
    #[token(";")] Semicolon,
    #[token(",")] Comma,
    #[token(".")] Dot,
    #[token("?")] Question,
    #[token(":")] Colon,

    #[token(":=")] Assign,
    #[token("+=")] PlusAssign,
    #[token("-=")] MinusAssign,
    #[token("*=")] StarAssign,
    #[token("/=")] SlashAssign,
    #[token("%=")] PercentAssign,
    #[token("&=")] AmpersandAssign,
    #[token("|=")] BarAssign,
    #[token("^=")] CaretAssign,
    #[token("++")] Increment,
    #[token("--")] Decrement,
    #[token("->")] Arrow,
    #[token(">>")] Input,
    #[token("<<")] Output,

    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("*")] Star,
    #[token("/")] Slash,
    #[token("%")] Percent,
    #[token("&")] Ampersand,
    #[token("|")] Bar,
    #[token("^")] Caret,
    #[token("!")] Bang,
    #[token("~")] Tilde,
    #[token("&&")] And,
    #[token("||")] Or,
    #[token("=")] Equal,
    #[token("#")] NotEqual,
    #[token("<")] Less,
    #[token("<=")] LessEqual,
    #[token(">")] Greater,
    #[token(">=")] GreaterEqual,
    /// Reported, and then read as `=`.
    #[token("==")] ForeignEqual,
    /// Reported, and then read as `#`.
    #[token("!=")] #[token("<>")] ForeignNotEqual,
}

impl Token {
    /// Whether an expression can end with this token.
    pub fn ends_operand(self) -> bool {
        use Token::*;
        matches!(self, Name | Number | Char | Text | Range(_) | True | False | CloseParen | CloseBracket | CloseArray)
    }

    /// Whether a `{` after this token opens an array, not a block.
    pub fn precedes_array(self) -> bool {
        use Token::*;
        matches!(
            self,
            Assign | Equal | Output | Return | OpenParen | OpenBracket | OpenArray | Comma | Question | Colon
        )
    }

    /// Whether this is one of `= # < <= > >=`.
    pub fn is_comparison(self) -> bool {
        use Token::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }

    /// Whether this is a reserved word.
    pub fn is_keyword(self) -> bool {
        use Token::*;
        matches!(self, Scalar(_) | Range(_) | True | False | Void | Procedure | Const | Struct | Import)
            || matches!(self, If | Else | While | For | Return | Break | Continue | Tally)
    }
}

fn lower(ty: Scalar) -> RangeKeyword {
    RangeKeyword { end: RangeEnd::Lower, ty }
}

fn upper(ty: Scalar) -> RangeKeyword {
    RangeKeyword { end: RangeEnd::Upper, ty }
}

/// Takes the letters, digits and points that follow, and the sign of a decimal number's exponent.
fn number(lexer: &mut Lexer<Token>) {
    let rest = lexer.remainder().as_bytes();
    let is_hex = matches!(rest.first(), Some(b'x' | b'X'));
    let belongs = |at: usize| match rest[at] {
        b'+' | b'-' => !is_hex && at > 0 && matches!(rest[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'),
    };
    lexer.bump((0..rest.len()).take_while(|&at| belongs(at)).count());
}

/// Takes everything up to the closing quote, or else to the end of the line.
fn quoted(lexer: &mut Lexer<Token>, quote: u8) {
    let mut escaped = false;
    let mut length = 0;
    for byte in lexer.remainder().bytes().take_while(|byte| !matches!(byte, b'\r' | b'\n')) {
        length += 1;
        if byte == quote && !escaped {
            break;
        }
        escaped = byte == b'\\' && !escaped;
    }
    lexer.bump(length);
}

fn line_comment(lexer: &mut Lexer<Token>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find(['\r', '\n']).unwrap_or(rest.len()));
}

/// Fails, having taken the rest of the file, if the comment never ends.
fn block_comment(lexer: &mut Lexer<Token>) -> bool {
    let rest = lexer.remainder();
    let end = rest.find("*/");
    lexer.bump(end.map_or(rest.len(), |end| end + 2));
    end.is_some()
}

//! What a name means, across imports.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use cmm_lang::editing::{MAX_NESTING, Token};

use crate::file::File;
use crate::files::Files;
use crate::outline::{Kind, Outline, Symbol};
use crate::standard::{self, Function};

/// A symbol of some file.
#[derive(Clone)]
pub struct Definition {
    pub file: Arc<File>,
    pub id: usize,
}

impl Definition {
    pub fn new(file: &Arc<File>, id: usize) -> Self {
        Self { file: file.clone(), id }
    }

    pub fn outline(&self) -> &Outline {
        self.file.outline()
    }

    pub fn symbol(&self) -> &Symbol {
        &self.outline().symbols[self.id]
    }

    pub fn name(&self) -> &str {
        self.outline().name(self.id)
    }

    /// Whether other files can mention it.
    pub fn is_shared(&self) -> bool {
        self.outline().is_exported(self.id) || self.symbol().kind == Kind::Field
    }

    /// The parameters of a procedure or the fields of a struct.
    pub fn parts(&self) -> impl Iterator<Item = Self> {
        self.outline().parts(self.id).into_iter().map(|part| Self::new(&self.file, part))
    }
}

#[derive(Clone)]
pub enum Meaning {
    Symbol(Definition),
    Function(&'static Function),
    Module(Arc<File>),
}

impl PartialEq for Meaning {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Symbol(a), Self::Symbol(b)) => a.id == b.id && a.file.key == b.file.key,
            (Self::Function(a), Self::Function(b)) => a.name == b.name,
            (Self::Module(a), Self::Module(b)) => a.key == b.key,
            _ => false,
        }
    }
}

/// The files for the length of one request, in which each import is looked for once.
pub struct Project {
    pub files: Files,
    imports: RefCell<HashMap<PathBuf, Rc<[Arc<File>]>>>,
}

impl Project {
    pub fn new(files: Files) -> Self {
        Self { files, imports: RefCell::default() }
    }

    /// The file that the word after an `import` names.
    fn imported(&self, file: &File, word: usize) -> Option<Arc<File>> {
        match file.outline().token(word)? {
            Token::Text => self.files.imported(&file.folder()?.join(file.outline().path(word))).ok(),
            _ => standard::module(file.outline().spelling(word)),
        }
    }

    pub fn imports(&self, file: &File) -> Rc<[Arc<File>]> {
        if let Some(known) = self.imports.borrow().get(&file.key) {
            return known.clone();
        }
        let mut found: Vec<_> = file.outline().imports.iter().filter_map(|&word| self.imported(file, word)).collect();
        // A name in a user's file hides a standard module's.
        found.sort_by(|a, b| (a.is_standard(), &a.key).cmp(&(b.is_standard(), &b.key)));
        found.dedup_by(|a, b| a.key == b.key);
        self.imports.borrow_mut().entry(file.key.clone()).or_insert(found.into()).clone()
    }

    /// What a word means, if it is a known name or the subject of an `import`.
    pub fn meaning(&self, file: &Arc<File>, word: usize) -> Option<Meaning> {
        let outline = file.outline();
        match (outline.token_before(word), outline.token(word)?) {
            (Some(Token::Import), Token::Name | Token::Text) => self.imported(file, word).map(Meaning::Module),
            (Some(Token::Dot), Token::Name) => {
                field(&self.struct_before(file, word - 1)?, outline.spelling(word)).map(Meaning::Symbol)
            }
            (_, Token::Name) => match outline.declared_at(word) {
                Some(symbol) => Some(Meaning::Symbol(Definition::new(file, symbol))),
                None if outline.is_output_name(word) || outline.is_name_in_signature(word) => None,
                None => self.look_up(file, word),
            },
            _ => None,
        }
    }

    pub fn definition(&self, file: &Arc<File>, word: usize) -> Option<Definition> {
        match self.meaning(file, word)? {
            Meaning::Symbol(definition) => Some(definition),
            _ => None,
        }
    }

    /// The file's own names hide those that it imports, and those the standard functions.
    fn look_up(&self, file: &Arc<File>, word: usize) -> Option<Meaning> {
        let name = file.outline().spelling(word);
        let own = file.outline().look_up(name, word).map(|symbol| Definition::new(file, symbol));
        let imported =
            || self.imports(file).iter().find_map(|other| Some(Definition::new(other, other.outline().export(name)?)));
        own.or_else(imported).map(Meaning::Symbol).or_else(|| standard::function(name).map(Meaning::Function))
    }

    /// Every symbol in scope at a word, from the innermost. Hidden ones are among them.
    pub fn in_scope(&self, file: &Arc<File>, word: usize) -> Vec<Definition> {
        let own = file.outline().in_scope(word).map(|symbol| Definition::new(file, symbol));
        let imports = self.imports(file);
        own.chain(
            imports.iter().flat_map(|other| other.outline().exports().map(|symbol| Definition::new(other, symbol))),
        )
        .collect()
    }

    /// The struct that a symbol is, holds or gives.
    pub fn struct_of(&self, definition: &Definition) -> Option<Definition> {
        let Symbol { kind, ref ty, .. } = *definition.symbol();
        if kind == Kind::Struct {
            return Some(definition.clone());
        }
        match self.look_up(&definition.file, ty.clone().next()?)? {
            Meaning::Symbol(found) if found.symbol().kind == Kind::Struct => Some(found),
            _ => None,
        }
    }

    /// The struct of the expression that ends before the `.` at `dot`, which is read backward to the name at its root.
    pub fn struct_before(&self, file: &Arc<File>, dot: usize) -> Option<Definition> {
        let outline = file.outline();
        let (mut word, mut fields, mut is_indexed) = (dot.checked_sub(1)?, Vec::new(), false);
        for _ in 0..=2 * MAX_NESTING {
            let after_opener = || outline.words[word].partner()?.checked_sub(1);
            word = match outline.words[word].token {
                Token::Name if outline.token_before(word) == Some(Token::Dot) => {
                    fields.push(outline.spelling(word));
                    word.checked_sub(2)?
                }
                Token::Name => {
                    let root = self.definition(file, word).filter(|root| is_indexed || root.symbol().ty.len() <= 1)?;
                    let inward = |outer: Definition, name: &str| self.struct_of(&field(&outer, name)?);
                    return fields.into_iter().try_rfold(self.struct_of(&root)?, inward);
                }
                Token::CloseBracket => {
                    is_indexed = true;
                    after_opener()?
                }
                // A call, or else parentheses or an array. Structs have no operators, so their last operand has the type.
                Token::CloseParen => after_opener()
                    .filter(|&callee| outline.token(callee) == Some(Token::Name))
                    .or(word.checked_sub(1))?,
                Token::CloseArray | Token::Comma => word.checked_sub(1)?,
                _ => return None,
            };
        }
        None
    }

    /// The words of `file` that mean the same as `meaning`, which is called `name`.
    pub fn uses(&self, file: &Arc<File>, name: &str, meaning: &Meaning) -> Vec<usize> {
        if !file.text.content.contains(name) {
            return Vec::new();
        }
        file.outline().mentions(name).filter(|&word| self.meaning(file, word).as_ref() == Some(meaning)).collect()
    }

    /// The files that could mention what `meaning` stands for, the one with the cursor included.
    pub fn files_to_search(&self, file: &Arc<File>, meaning: &Meaning) -> Vec<Arc<File>> {
        let home = match meaning {
            Meaning::Symbol(definition) if !definition.is_shared() => return vec![definition.file.clone()],
            Meaning::Symbol(definition) => &definition.file,
            _ => file,
        };
        let mut files = self.files.all(&[file, home]);
        // A struct's fields reach a file through others, which may all be outside the workspace.
        files.extend(
            [file.clone(), home.clone()]
                .into_iter()
                .chain(self.imports(file).iter().filter(|other| !other.is_standard()).cloned()),
        );
        files.sort_by(|a, b| a.key.cmp(&b.key));
        files.dedup_by(|a, b| a.key == b.key);
        files
    }
}

fn field(owner: &Definition, name: &str) -> Option<Definition> {
    Some(Definition::new(&owner.file, owner.outline().member(owner.symbol().inner?, name)?))
}

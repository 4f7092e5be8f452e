//! The symbols of a file as a tree, and those of the workspace by name.

use std::collections::HashMap;

use tower_lsp::lsp_types::{DocumentSymbol, SymbolInformation, SymbolKind};

use super::{matches_loosely, navigation, word_range};
use crate::file::File;
use crate::outline::{Kind, Outline, TOP};
use crate::project::{Definition, Project};

const MAX_FOUND: usize = 500;

/// Procedures that nest deeper are left out, since readers of JSON limit its depth.
const MAX_LEVELS: usize = 30;

/// All but parameters and the variables of inner braces.
fn listed(outline: &Outline) -> impl Iterator<Item = (usize, SymbolKind, Option<usize>)> {
    outline.symbols.iter().enumerate().filter_map(|(id, symbol)| {
        let kind = match symbol.kind {
            Kind::Variable if symbol.scope != TOP => return None,
            Kind::Parameter => return None,
            Kind::Variable | Kind::Input => SymbolKind::VARIABLE,
            Kind::Constant => SymbolKind::CONSTANT,
            Kind::Field => SymbolKind::FIELD,
            Kind::Procedure => SymbolKind::FUNCTION,
            Kind::Struct => SymbolKind::STRUCT,
        };
        Some((id, kind, outline.scopes[symbol.scope].owner))
    })
}

type Members = HashMap<Option<usize>, Vec<(usize, SymbolKind)>>;

pub fn of_file(file: &File) -> Vec<DocumentSymbol> {
    let mut members = Members::new();
    for (id, kind, owner) in listed(file.outline()) {
        members.entry(owner).or_default().push((id, kind));
    }
    tree(file, &members, None, MAX_LEVELS)
}

#[allow(deprecated, reason = "the field has to be given")]
fn tree(file: &File, members: &Members, owner: Option<usize>, levels: usize) -> Vec<DocumentSymbol> {
    let outline = file.outline();
    let describe = |&(id, kind): &(usize, SymbolKind)| {
        let symbol = &outline.symbols[id];
        let is_first_of_list = symbol.ty.is_empty()
            || symbol.ty.end == symbol.name
                && outline.token_before(symbol.ty.start) != Some(cmm_lang::editing::Token::Comma);
        DocumentSymbol {
            name: outline.name(id).to_owned(),
            detail: Some(outline.signature(id)),
            kind,
            tags: None,
            deprecated: None,
            range: file
                .text
                .range(outline.offsets(if is_first_of_list { symbol.first } else { symbol.name }..symbol.end)),
            selection_range: word_range(file, symbol.name),
            children: Some(tree(file, members, Some(id), levels - 1)).filter(|children| !children.is_empty()),
        }
    };
    members.get(&owner).into_iter().flatten().filter(|_| levels > 0).map(describe).collect()
}

#[allow(deprecated, reason = "the field has to be given")]
pub fn of_workspace(project: &Project, query: &str) -> Vec<SymbolInformation> {
    let mut found = Vec::new();
    for file in project.files.all(&[]) {
        let fitting = listed(file.outline()).filter(|&(id, ..)| matches_loosely(file.outline().name(id), query));
        found.extend(fitting.map(|(id, kind, owner)| (Definition::new(&file, id), kind, owner)));
    }
    found.sort_by_cached_key(|(definition, ..)| (!definition.name().starts_with(query), definition.name().len()));
    let describe = |(definition, kind, owner): (Definition, SymbolKind, Option<usize>)| SymbolInformation {
        name: definition.name().to_owned(),
        kind,
        tags: None,
        deprecated: None,
        location: navigation::location(&definition),
        container_name: owner.map(|owner| definition.outline().name(owner).to_owned()),
    };
    found.into_iter().take(MAX_FOUND).map(describe).collect()
}

//! No text makes the front end panic, and each gives a tree or an error.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::check;

const SAMPLE: &str = r#"
    struct V { float x , y ; } struct B { V v ; long n ; }
    const int N := 2 , M := N * 3 % 4 ; const V [ ] T := { V ( 1 , 0.5 ) , V ( sqrt ( N ) , - 1e3 ) } ;
    const float F := N < M && ! false ? T [ 1 ] . x : min ( 1 , 2.5f ) + length ( "é\n" ) ;
    >> int n := N , m ; >> char [ ] s ; B [ n ] bs ; double d := 1 / 3.0 ;
    procedure V f ( V v , char [ ] t ) { procedure void g ( ) { v . x *= 2 ; t -> s ; } g ( ) ; return v ; }
    for ( int i := 0 ; i < n ; i ++ ) { bs [ i ] . v := f ( T [ i & 1 ] , "a" ) ; if ( i # 0xF ) { continue ; } else { break ; } }
    while ( d > 0 ) { d -= toBits ( F ) + shl ( 'a' , 3L ) ; resize ( s , int ( d ) ) ; }
    assert ( n = m , "why" ) ; debug ( bs , ~ n ) ; << n > 0 ? s : "no" , { 1 , d } , rangeLowerBound ;
"#;

fn words() -> Vec<&'static str> {
    SAMPLE.split_whitespace().collect()
}

/// Words of one kind, so that most changed programs still parse and reach the checker.
fn kind(word: &str) -> u8 {
    match word {
        "int" | "long" | "char" | "float" | "double" => 0,
        "*" | "%" | "+" | "/" | "&" | "&&" | "<" | "#" | "-" => 1,
        _ if word.starts_with(|first: char| first.is_alphanumeric() || "'\"".contains(first)) => 2,
        _ => 3,
    }
}

fn assert_tree_or_error(source: impl Into<Vec<u8>>) {
    let checked = check(source);
    assert_eq!(checked.program.is_none(), checked.diagnostics.to_string().contains("error: "));
}

#[test]
fn every_prefix_of_a_program_gets_an_answer() {
    crate::program(SAMPLE);
    for end in 0..SAMPLE.len() {
        assert_tree_or_error(&SAMPLE.as_bytes()[..end]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gets_an_answer(source in "([ -~\r\n\t]|\\PC){0,60}") {
        assert_tree_or_error(source);
    }

    #[test]
    fn any_order_of_tokens_gets_an_answer(words in prop::collection::vec(select([words(), vec!["\n"; 20]].concat()), 0..40)) {
        assert_tree_or_error(words.join(" "));
    }

    #[test]
    fn a_program_with_words_exchanged_gets_an_answer(changes in prop::collection::vec(any::<(Index, Index)>(), 1..3)) {
        let mut words = words();
        for (place, replacement) in changes {
            let place = place.index(words.len());
            let alike: Vec<_> = words.iter().copied().filter(|word| kind(word) == kind(words[place])).collect();
            words[place] = *replacement.get(&alike);
        }
        assert_tree_or_error(words.join(" "));
    }
}

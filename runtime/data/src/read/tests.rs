//! Tables as people and programs save them, read whole and by column.

use cmm_job::InputShape;
use cmm_vm::Scalar;

use super::array::{LoadedArray, ReadError};
use super::missing::Missing;
use super::separator::Separator;
use super::{column, table};

/// The values, followed by each warning; or the error. Both start with their line.
fn shown(read: Result<LoadedArray, ReadError>) -> String {
    let loaded = match read {
        Ok(loaded) => loaded,
        Err(error) => return format!("error {error}"),
    };
    let values = loaded.elements.values().map(|value| value.to_string());
    let warnings = loaded.warnings.iter().map(|(line, warning)| format!("warning {line}: {warning}"));
    values.chain(warnings).collect::<Vec<_>>().join(" ")
}

fn load(text: &str, name: Option<&str>, scalar: Scalar, missing: Missing) -> Result<LoadedArray, ReadError> {
    let bytes = text.as_bytes();
    match name {
        Some(name) => column::read(bytes, Separator::of_column(bytes, name), name, scalar, missing),
        None => table::read(bytes, Separator::of_table(bytes), scalar, missing),
    }
}

fn whole(text: &str) -> String {
    shown(load(text, None, Scalar::Double, Missing::Error))
}

fn named(text: &str, name: &str) -> String {
    shown(load(text, Some(name), Scalar::Double, Missing::Error))
}

fn price(text: &str) -> String {
    named(text, "price")
}

/// Values must be all there is, but of a message the start is enough.
#[track_caller]
fn check(read: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (text, expected) in cases {
        for text in [text.to_string(), text.replace("\r\n", "\n").replace('\n', "\r\n")] {
            let (found, has_message) = (read(&text), expected.contains("error") || expected.contains("warning"));
            if found != *expected && !(has_message && found.starts_with(expected)) {
                wrong.push(format!("{text:.200?} gives {found:.300}, not {expected}"));
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn saved_tables_read_as_the_clean_one() {
    let tables = [
        "1.5,-2\n1234.25,4",
        "1.5, -2\n\n1234.25, \"4\"\n",
        "1.5,–2\n1234.25,4",
        "# Prices, 2024\n1.5,-2\n1234.25,4",
        "1.5\r-2\r1234.25\r4\r",
        "  1.5   -2\n1234.25 4 \n",
        " 0.15D+01 -2.0d0\n 1.23425E+03 4.\n",
        "1,5;-2\n1234,25;4\n;\n",
        "1,5\t-2\n1234,25\t4\n",
        "1.5,\t-2,\n1234.25,\t4,\n",
        "1.5|-2|1234.25|4",
        "Prices, 2024\n\nlow;high\n1,5;−2\n1.234,25;4\n",
        "Prices; net\nlow,high\n1.5,-2\n\"1,234.25\",4\n",
        "Prices of 2024\n1.5\n-2\n1'234.25\n4\n",
        "\"two\nlines\";b\n1,5;-2\n1 234,25;4e0\n",
        "Title,,,\n,,,\n,low,high,\n,1.5,-2,\n,1234.25,4,\n",
        "# 2 columns\n1.5 -2\n# more\n1234.25 4\n",
        "Results of the run\n------------------\nt x\n1.5 -2\n1234.25 4\n",
        " History\n 1.5 -2\n 1234.25 4\n",
        ",Matrix,,\n1.5,-2,1234.25,4\n",
        "EU,NA\n1.5,-2\n1234.25,4\n",
        "sep=;\n1,5\n-2\n1234,25\n4\n",
    ];
    check(whole, &tables.map(|table| (table, "1.5 -2.0 1234.25 4.0")));
}

#[test]
fn a_comma_separates_unless_something_else_does() {
    check(
        whole,
        &[
            ("1,5\n2,25\n", "1.0 5.0 2.0 25.0"),
            ("x,y\n1,234\n2,5", "1.0 234.0 2.0 5.0"),
            ("Points\n1.5,2.5\n3,4", "1.5 2.5 3.0 4.0"),
            ("Counts\n1 234\n5 6", "1.0 234.0 5.0 6.0"),
            ("1,2,3\n4\n", "1.0 2.0 3.0 4.0"),
            ("\"12,000\",0.5\n", "12000.0 0.5"),
            ("\"12,000\"\n\"1,000,000\"\n", "12000.0 1000000.0"),
            ("1,234;2\n", "1.234 2.0"),
            ("1,234\t0,5\n", "1.234 0.5"),
            ("NaN,inf\n-inf,nan", "NaN inf -inf NaN"),
            ("price,\n1234,\n5,\n", "1234.0 5.0"),
            ("Counts\n1 20\n2 40\n", "1.0 20.0 2.0 40.0"),
            ("\n \n", ""),
        ],
    );
}

#[test]
fn numbers_that_could_be_read_in_two_ways_are_refused() {
    check(
        whole,
        &[
            ("Preis\n1,5\n2,25E+03", "error 2: `1,5` is ambiguous"),
            ("Preis\n1.234,5\n2,25", "error 2: `1.234,5` is ambiguous"),
            ("amount\n987.25\n-1,234.50", "error 3: `-1,234.50` is ambiguous"),
            ("amount\n1,234\n1,000,000\n987", "error 2: `1,234` is ambiguous"),
            ("amount\n1 234\n2 345\n987", "error 2: `1 234` is ambiguous"),
            ("price per unit\n1 234.5\n987", "error 2: `1 234.5` is ambiguous"),
            ("1,250\n12,000", "error 1: `1,250` is ambiguous"),
            ("1,5\n2\n3,25\n", "error 1: `1,5` is ambiguous"),
            ("id,amount\n1,987.25\n2,1,234.50", "error 3: the header in line 1 has no name for column 3"),
            ("\"12,000\",3\n", "error 1: `12,000` is ambiguous"),
            ("\"1,5\",2\n", "error 1: `1,5` is ambiguous"),
            ("2,5;1\n1.234;1\n", "error 2: `1.234` is ambiguous"),
            ("1.234;1\n", "error 1: `1.234` is ambiguous"),
            ("7\t1,234\n", "error 1: `1,234` is ambiguous"),
        ],
    );
}

#[test]
fn a_bad_value_is_refused_in_the_first_row_as_in_any_other() {
    for cell in
        ["******", ":", "..", "-", "?", "n/a", "NA", "#DIV/0!", "5%", "1O.5", "<0.1", "1.5kg", "-∞", "4-", "1.2.3"]
    {
        for (table, line) in [(format!("{cell}\n6\n"), 1), (format!("x\n{cell}\n6\n"), 2), (format!("6\n{cell}\n"), 2)]
        {
            check(whole, &[(&table, &format!("error {line}: `{cell}` is not a number"))]);
        }
        let expected = format!("error 2: `{cell}` is not a number");
        for table in [
            format!("price\n{cell}\n6\n"),
            format!("geo\tprice\nAA\t{cell}\nBB\t6\n"),
            format!("dose\tprice\ncontrol\t{cell}\n5\t6\n"),
        ] {
            check(price, &[(&table, &expected)]);
        }
    }
    check(
        price,
        &[
            ("name,price\nA,unknown\nB,2\n", "error 2: `unknown` is not a number"),
            ("day,price\n2024-01-02,soon\n2024-01-03,1\n", "error 2: `soon` is not a number"),
            ("day,price\nMon,low\nTue,high\n", "error 2: `low` is not a number"),
            ("day,price\n2024-01-02,\nTue,1\n", "error 2: the cell in column 2 is empty"),
            ("day,price\nMon,\nTue,1\n", "error 2: the cell in column 2 is empty"),
            ("dose,price\ncontrol,\n5,1\n", "error 2: the cell in column 2 is empty"),
            ("dose,price\nblank,<0.1\ncontrol,\n5,1\n", "error 2: `<0.1` is not a number"),
            ("dose,price\nmg,EUR\ncontrol,\n5,1\n", "error 3: the cell in column 2 is empty"),
            ("dose,price\nblank,NA\ncontrol,\n5,1\n", "error 2: `NA` is not a number"),
        ],
    );
}

#[test]
fn faults_of_a_table_are_named_with_their_line() {
    check(
        whole,
        &[
            ("1,,3", "error 1: the cell in column 2 is empty"),
            ("1,2\n\n3,\n", "error 3: the cell in column 2 is empty"),
            ("1,\n3,4\n", "error 1: the cell in column 2 is empty"),
            (",2\n3,4\n", "error 1: the cell in column 1 is empty"),
            ("1\t2\r\t4", "error 2: the cell in column 1 is empty"),
            ("a,b\n1,\n", "error 2: the cell in column 2 is empty"),
            ("a,b\n1,2\n3\n5,6\n", "error 3: this row ends before column 2"),
            ("price\n1\n\"\"\n2\n", "error 3: the cell in column 1 is empty"),
            ("1,2\ntotal,3\n", "error 2: `total` is not a number"),
            ("Prices, 2024\n1,2\n", "error 1: `Prices` is not a number; if the row is a title"),
            ("2024 prices\n1 2\n", "error 1: `prices` is not a number"),
            ("a,b\n1,May\n", "error 2: `May` is not a number; to read one column"),
            (",a,b\n0,1.5,2\n", "error 2: the header in line 1 has no name for column 1"),
            (",v\n0,1.5\n1,2.5\n", "error 2: the header in line 1 has no name for column 1"),
            ("   a  b\n0  1.5  2\n2  2.5  3\n", "error 2: the header in line 1 has no name for column 1"),
            ("\"v\"\n\"2\" 1.5\n\"5\" 2.5\n", "error 2: the header in line 1 has no name for column 1"),
            ("\"v\"\n\"1\"\t1.5\n", "error 2: the header in line 1 has no name for column 1"),
            ("a b\n1 2\n3\n5 6\n", "error 3: this row is shorter than the header in line 1"),
            ("x\nNA\nND\n1\n", "error 2: `NA` is not a number"),
            ("x\n<0.1\nND\n1\n", "error 2: `<0.1` is not a number"),
            ("words\nonly\n", "error 2: `only` is not a number, and no row"),
            ("1\n\"2\n", "error 2: a quote opens a cell, but none ends it"),
            ("1\n\0", "error 2: this is not a text file"),
            ("1e999", "error 1: `1e999` is too large for a double"),
        ],
    );
}

#[test]
fn saved_tables_give_the_clean_column() {
    let tables = [
        "date,price\n2024-01-02,1.5\n2024-01-03,-2000",
        "PRICE \n\n1.5\n-2e3\n",
        "Price\n2024-01-02\nday,price\nMon,1.5\nTue,-2000\n",
        "Price list, 2024\nprice\n1.5\n-2000\n",
        "name, Price\n\"Foo; Inc\", 1.5\na;b, -2000\n",
        "id, name, price\n1, \"Foo, Inc\", 1.5\n2, \"two\nlines\", \"-2,000.0\"\n",
        "Price;;\nUnit;EUR;\n;;\nday;Name, first;Price\n1.2.24;a, b;1,5\n2.2.24;;-2.000,0\n;;\n",
        "Exported,2024-01-02\nRows,2\n\nname,price,note\nA,1.5\nB,-2000,,,\n",
        "name\tprice\nA b\t1,5\nC\t-2000\n",
        "# day price\n1 1.5\n# later\n2   -2.0D+03\n",
        "# ticket,price\n# 1,1.5\n# more\n# 2,-2000\n",
        "sep=|\nname|price\na,b|1.5\nc,d|-2000\n",
        "Price,price\n0,1.5\n0,-2000\n",
        "kind,price\ntotal,1.5\npart,-2000\n",
        ",price\n0,1.5\n1,-2000\n",
        "Symbol,XY,XY\nField,High,Price\nDay,,\n2024-01-02,3,1.5\n2024-01-03,4,-2000\n",
        "Field,Price\nSymbol,7203.T\nDay,\n2024-01-02,1.5\n2024-01-03,-2000\n",
        "Field,Price,High\nSymbol,XY,XY\nDay,,\n2024-01-02,1.5,3\n2024-01-03,-2000,4\n",
    ];
    check(price, &tables.map(|table| (table, "1.5 -2000.0")));
}

#[test]
fn a_name_may_hold_spaces_and_separators_or_be_a_number() {
    for (table, name, expected) in [
        ("Close  Price\n1\n2\n", "close price", "1.0 2.0"),
        ("day,\"Price, in\nEUR\"\na,1\n", "price, in eur", "1.0 warning 1: quotes join"),
        ("day,\"Net\nprice\"\na,1\n", "net price", "1.0"),
        ("Größe;b\n1,5;2\n", "GRÖẞE", "1.5"),
        ("# of items,price\n3,1\n4,2\n", "# of Items", "3.0 4.0"),
        ("# of items\n3\n4\n", "# of items", "3.0 4.0"),
        ("day,price\n", "price", ""),
        ("land,2023,2024\nA,2024,1\nB,3,2\n", "2024", "1.0 2.0"),
        ("\"As of\",\"2025-01-28\",\n\n\"Land\",\"2023\",\"2024\",\n\"A\",\"3\",\"4\",\n", "2024", "4.0"),
        ("2023,2024\n1,2\n", "2024", "2.0"),
        ("0\n0\n2.5\n", "0", "0.0 2.5"),
        (",0,1\n0,5,6\n1,7,8\n", "1", "6.0 8.0"),
        ("Unit,,Euro\n,,\nTIME,2019,2020\nA,1,2\n", "2020", "2.0"),
        (",sales,sales\nyear,2019,2020\nN,1,2\n", "2020", "2.0"),
        ("Source,us\n\nland,2020\nA,2\n", "2020", "2.0"),
        ("land,year\nA,2019\nB,2020\n", "2019", "error it has no column `2019`; its header seems to be `land`, `year`"),
        ("# year,people\n2019,5\n2020,6\n", "2019", "error it has no column `2019`"),
        ("year,people\n2019,5\n2020,6\n", "2019", "error it has no column `2019`"),
        ("1,2\n3,4\n", "2", "error it has no column `2`; it has no header"),
    ] {
        check(|table| named(table, name), &[(table, expected)]);
    }
}

#[test]
fn faults_of_a_column_are_named_with_their_line() {
    check(
        price,
        &[
            ("day,price\nMon,1\nTue,\n", "error 3: the cell in column 2 is empty"),
            ("price\n1\n\"\"\n2\n", "error 3: the cell in column 1 is empty"),
            ("day,price\nMon,1\nSource: us\n", "error 3: this row ends before column 2"),
            (
                "day,price\nMon,n/a\nTue,1\n",
                "error 2: `n/a` is not a number; fill it in, or read missing values as NaN with --missing nan",
            ),
            ("day,price\nMon,1,5\n", "error 2: this row has 3 cells, but the header has 2"),
            ("day,price,\nMon,1,5,\n", "error 2: this row has 4 cells, but the header has 3"),
            ("day price count\nMon 1 2\nTue 3\n", "error 3: this row has 2 cells, but the header has 3"),
            ("price\n1,5\n2,25\n", "error 2: `1,5` is ambiguous"),
            ("day;price\nMon;1.234\n", "error 2: `1.234` is ambiguous"),
            ("Price,PRICE\n1,2\n", "error 1: columns 1 and 2 are both named `price`"),
            ("day,prize\nMon,1\n", "error it has no column `price`; the nearest is `prize`, of `day`, `prize`"),
            ("Price, EUR;day\n1,5;Mon\n", "error it has no column `price`"),
            ("1,2\n3,4\n", "error it has no column `price`; it has no header"),
            ("", "error it has no column `price`; it is empty"),
        ],
    );
}

#[test]
fn a_skipped_row_that_may_have_held_values_is_told() {
    let empty = "1.0 3.0 warning 3: this row of empty cells is skipped";
    check(price, &[("a,price\n1,1\n,\n3,3\n", empty), ("day,price\n,EUR\nMon,1\n", "1.0 warning 2: `EUR` is skipped")]);
    check(
        whole,
        &[
            ("a;b\n1;3\n;\n5;7\n", "1.0 3.0 5.0 7.0 warning 3"),
            ("t,x\ns,m\n1,2\n", "1.0 2.0 warning 2: `s` is"),
            ("a,b\nND,\n1.5,2\n", "1.5 2.0 warning 2: `ND` is"),
            ("a,b\n\nND,ND\n1,2\n", "1.0 2.0 warning 3: `ND` is"),
        ],
    );
}

#[test]
fn units_are_skipped_with_a_warning() {
    for unit in ["%", "[-]", "1/s", "€"] {
        check(price, &[(&format!("t,price\ns,{unit}\n1,2\n"), "2.0 warning 2: `s` is skipped")]);
    }
    check(whole, &[("step,energy\n,eV\n1,1.5\n", "1.0 1.5 warning 2: `eV` is skipped")]);
}

#[test]
fn a_stray_quote_swallows_no_rows_unseen() {
    let unclosed = "a quote opens a cell, but none ends it";
    check(
        price,
        &[
            ("price\tnote\n1\t\"Big screen\n2\tx\n3\ty\n", &format!("error 2: {unclosed}")),
            ("price,note\n1,a\n\n2, \"cut sh", &format!("error 4: {unclosed}")),
            ("price,note\n1,\"Big\n2,x\n3,y \"z\"\n4,w\n", &format!("error 2: {unclosed}")),
            ("note,price\na,1\n \"Big,2\n\"x\",3\n", &format!("error 3: {unclosed}")),
            ("note\tprice\na\t1\n\"\t2\n\"\t3\nw\t4\n", "1.0 3.0 4.0 warning 3: quotes join this line"),
            ("note\tprice\n\"Big\t1\nx\t2\nsize 5\"\t3\n", "3.0 warning 2: quotes join this line"),
            ("price,note\n1,\"Big\" screen\n2,5\" pipe\n4,\"a,\"\"b\"\"\"", "1.0 2.0 4.0"),
            ("note,price\n \"two\n\"\"lines\"\"\" ,1\n \"a,b\",2\n", "1.0 2.0"),
            (&format!("price,note\n1,\"Big\n{}", "2,x\n".repeat(20_000)), "error 2: a cell is longer than"),
        ],
    );
}

#[test]
fn a_row_is_a_total_only_if_its_first_cell_and_its_value_both_say_so() {
    check(
        |rows| price(&format!("item,rating,price\na,good,1\nb,poor,2\n{rows}")),
        &[
            ("Total,,3\nCount,,2", "error 4: `Total` marks a row that sums up"),
            ("AVERAGE:,,1.5", "error 4: `AVERAGE:` marks"),
            ("Subtotal,,3\nc,,4", "error 4: `Subtotal` marks"),
            ("Total (EUR),,3", "error 4: `Total (EUR)` marks"),
            ("c,,NaN\nGrand Total,,3", "error 5: `Grand Total` marks"),
            ("Mean Girls,,5\nTotal,,8", "error 5: `Total` marks"),
            ("c,Average,1.5", "1.0 2.0 1.5"),
            ("Total Recall,,3", "1.0 2.0 3.0"),
            ("Total,,99\nc,,4", "1.0 2.0 99.0 4.0"),
            (",,3", "1.0 2.0 3.0"),
            ("Median,,1.5", "1.0 2.0 1.5"),
        ],
    );
}

#[test]
fn a_total_is_told_to_its_last_digit() {
    check(
        |rows| price(&format!("item;price\n{rows}")),
        &[
            ("a;3\nb;4\nc;4\nAverage;3,7", "error 5: `Average` marks"),
            ("a;0,1\nb;0,2\nc;-0,3\nTotal;0", "error 5: `Total` marks"),
            ("a;3,3\nb;3,3\nc;3,3\nTotal;10,0", "error 5: `Total` marks"),
            ("a;1234567\nb;1\nTotal;1,23E+06", "error 4: `Total` marks"),
            ("a;12,35\nb;20,11\nc;7,45\nAverage;13,31", "error 5: `Average` marks"),
            ("a;120\nb;135\nc;142\nTotal;397,4", "error 5: `Total` marks"),
            ("a;0,33\nb;0,33\nc;-0,67\nTotal;0,00", "error 5: `Total` marks"),
            ("a;1000\nb;1010\nAverage;1001", "1000.0 1010.0 1001.0"),
            ("a;1\nb;2\nTotal;4", "1.0 2.0 4.0"),
        ],
    );
}

#[test]
fn a_table_is_rows_by_columns_and_a_column_is_a_list() {
    for missing in [Missing::Error, Missing::Nan] {
        let shape = |text, name| load(text, name, Scalar::Double, missing).unwrap().shape;
        for (text, axes) in [
            ("1,2,3\n4,5,6\n", [2, 3]),
            ("Title,,,\n,a,b,\n,1,2,\n\n# remark\n,3,4,\n,5,6,\n", [3, 2]),
            ("1 2 3", [1, 3]),
            ("x\n1\n2\n3\n", [3, 1]),
            ("7", [1, 1]),
            ("", [0, 0]),
        ] {
            assert_eq!(shape(text, None), InputShape::Axes(axes.into()), "{text:?}");
        }
        let place = "the row in line 4 has the length 2, and that in line 2 has 3";
        assert_eq!(shape("# t\n1;2;3\n4;5;6\n7;8\n9;10;11;12\n", None), InputShape::Ragged(place.into()));
        assert_eq!(shape("a,b\n1,2\n3,4\n5,6\n", Some("b")), InputShape::Axes(vec![3]));
    }
    let with_gaps = load("a,b,c\n,1,\n,,\n2,,NA\n", None, Scalar::Float, Missing::Nan).unwrap();
    assert_eq!(with_gaps.shape, InputShape::Axes(vec![3, 3]));
}

fn with_nan(name: Option<&str>) -> impl Fn(&str) -> String {
    move |text| shown(load(text, name, Scalar::Double, Missing::Nan))
}

#[test]
fn a_missing_cell_keeps_its_place_wherever_it_is() {
    for mark in ["", "\"\"", "NA", "n/a", "null", "None", "#N/A", "-", ".", "NaT"] {
        for separator in [",", ";", "\t"] {
            // Each bit makes one cell of three rows by two columns a missing one.
            for gaps in 0..63 {
                let is_gap = |cell: usize| gaps >> cell & 1 == 1;
                let cells: Vec<_> =
                    (0..6).map(|cell| if is_gap(cell) { mark.into() } else { cell.to_string() }).collect();
                let rows: Vec<_> = cells.chunks(2).map(|row| row.join(separator) + "\n").collect();
                let text = format!("a{separator}b\n{}", rows.concat());
                for (name, first, step) in [(None, 0, 1), (Some("a"), 0, 2), (Some("b"), 1, 2)] {
                    let expected =
                        (first..6).step_by(step).map(|cell| if is_gap(cell) { f64::NAN } else { cell as f64 });
                    let read = load(&text, name, Scalar::Double, Missing::Nan).map(|loaded| loaded.elements.bytes);
                    let expected = Ok(expected.flat_map(f64::to_le_bytes).collect());
                    assert_eq!(read.map_err(|error| error.to_string()), expected, "{name:?} of {text:?}");
                }
            }
        }
    }
}

#[test]
fn missing_values_are_told_from_margins_titles_and_junk() {
    check(
        with_nan(None),
        &[
            (",2\n3,\n", "NaN 2.0 3.0 NaN"),
            ("1,,3", "1.0 NaN 3.0"),
            ("NA,1\n2,3\n", "NaN 1.0 2.0 3.0"),
            ("NA NA\n1 -\n", "NaN NaN 1.0 NaN"),
            (",1,,\n,,2,\n", "1.0 NaN NaN 2.0"),
            ("1;2;3\n4;\n5\n", "1.0 2.0 3.0 4.0 NaN 5.0"),
            ("Title,,\n,,\nNA,EU,\n1,,\n\n,2,\n", "1.0 NaN NaN 2.0"),
            ("a,b\n-,\n1,2\n", "NaN NaN 1.0 2.0 warning 2: this row of dashes"),
            ("a,b\n,\n", "NaN NaN warning 2: this empty row is read as missing values"),
            ("1,2\n,\n3,4\n", "1.0 2.0 NaN NaN 3.0 4.0 warning 2: this empty row is read"),
            (",\n1,2\n", "error 1: this empty row may be a missing first row"),
            ("Title,\n,\n1,2\n", "error 2: this empty row may be a missing first row"),
            ("a,b\n1,2\n3\n", "error 3: this row ends before column 2"),
            ("a b\n1 2\n3\n", "error 3: this row ends before column 2"),
            (",v\n0,\n1,2.5\n", "error 2: the header in line 1 has no name for column 1"),
            ("1,5\nNA\n2,25\n", "error 1: `1,5` is ambiguous"),
            ("Na\n1\n", "error 1: `Na` is not a number"),
        ],
    );
    for junk in ["12 €", "5%", "******", "#DIV/0!", "-∞", "<0.1", "n/a 3"] {
        let expected = format!("error 3: `{junk}` is not a number");
        for name in [None, Some("b")] {
            check(with_nan(name), &[(&format!("a;b\n1;2\n3;{junk}\n"), &expected)]);
        }
    }
    check(
        with_nan(Some("price")),
        &[
            ("day,price\nMon,\nTue,1\n\nWed,\n", "NaN 1.0 NaN"),
            ("ticket,price\n# 1,\n# remark\n# 2,5\n", "NaN 5.0"),
            ("Field,Price\nSymbol,XY\nDay,\n2024-01-02,\n2024-01-03,1\n", "NaN 1.0"),
            (&format!("day,price\n{}x,1\n", "x,\n".repeat(1500)), &("NaN ".repeat(1500) + "1.0")),
            ("t,price\n-,\n1,2\n", "NaN 2.0 warning 2: this row of dashes"),
            ("t,price\ns,-\n1,2\n", "error 2: this row may belong to the header"),
            ("day,price\nMon,1\nSource: us\n", "error 3: this row ends before column 2"),
            ("item,price,count\na,1,2\nTotal,,2\n", "error 3: `Total` marks"),
        ],
    );
}

#[test]
fn in_one_column_a_blank_line_between_values_is_a_missing_one() {
    for name in [None, Some("x")] {
        check(
            with_nan(name),
            &[
                ("x\n\"\"\n1\n\"\"\n", "NaN 1.0 NaN"),
                ("x\nNA\n1\nNA", "NaN 1.0 NaN"),
                ("# Title\n\n\nx\n1\n2\n", "1.0 2.0"),
                ("x\n1\n\n \n2\n", "1.0 NaN NaN 2.0 warning 3: this empty row is read"),
                ("sep=;\nx\n1,5\n\n# remark\n2\n", "1.5 NaN 2.0 warning 4: this empty row is read"),
                ("x\n1\n2\n\n", "1.0 2.0 warning 4: this blank line at the end is skipped"),
            ],
        );
    }
    check(with_nan(Some("x")), &[("x\n\n1\n", "NaN 1.0 warning 2"), ("x\n\n# remark\n1\n", "NaN 1.0 warning 2")]);
    check(
        with_nan(None),
        &[("x\n\n1\n", "error 2: this empty row may be"), ("\n1\n", "error 1: this empty row may be")],
    );
}

#[test]
fn an_integer_array_takes_no_missing_value() {
    for text in ["a,b\n1,2\n3,\n", "a,b\n1,2\n3,NA\n", "a,b\n1,2\n,\n3,4\n", "b\n1\n\n2\n"] {
        for name in [None, Some("b")] {
            let message = shown(load(text, name, Scalar::Int, Missing::Nan));
            assert!(message.starts_with("error 3: ") && message.contains("int has no NaN"), "{text:?} gives {message}");
        }
    }
}

#[test]
fn a_date_is_days_since_1970() {
    let days = |scalar| move |cells: &str| shown(load(&format!("day;x\n{cells}"), Some("day"), scalar, Missing::Nan));
    check(
        days(Scalar::Int),
        &[
            (
                "1970-01-01\n1969-12-31\n2000-02-29\n\"2020-01-02\"\n0001-01-01\n9999-12-31",
                "0 -1 11016 18263 -719162 2932896",
            ),
            ("2020-01-02 00:00:00\n2020-01-03T00:00\n2020-01-04 00:00:00.000\n2020-01-05", "18263 18264 18265 18266"),
            ("2020-01-02T00:00:00Z\n2020-01-03 01:00+01", "18263 18264"),
            (
                "2020-01-02\n2020-01-02 12:00",
                "error 3: `2020-01-02 12:00` is not midnight, and the type int would round",
            ),
            ("2020-01-02 00:00:00.000000001", "error 2: `2020-01-02 00:00:00.000000001` is not midnight"),
            ("2020-01-02 00:00:00-05:00", "error 2: `2020-01-02 00:00:00-05:00` is not midnight in UTC"),
        ],
    );
    check(
        days(Scalar::Float),
        &[("2020-01-02", "18263.0"), ("2020-01-02 09:30", "error 2: `2020-01-02 09:30` is not midnight")],
    );
    check(
        days(Scalar::Double),
        &[
            ("2020-01-02 06:00\n1969-12-31T18:00:00\n1970-01-01 00:00:01.35", "18263.25 -0.25 1.5625e-5"),
            ("2020-01-02 00:00:00-06:00\n2020-01-02 00:00+0600\n2020-01-02 12:00:00 UTC", "18263.25 18262.75 18263.5"),
            ("NaT;1\n2020-01-02\nNaN\n;2\n2020-01-03", "NaN 18263.0 NaN NaN 18264.0"),
            ("2021-02-29", "error 2: `2021-02-29` is no day of the calendar"),
            ("2020-31-01", "error 2: `2020-31-01` is no day of the calendar"),
            ("2020-01-02 25:00", "error 2: `2020-01-02 25:00` is not an ISO date"),
            ("2020-01-02 01:00 PM", "error 2: `2020-01-02 01:00 PM` is not an ISO date"),
            ("2020-01-02 01:00 EST", "error 2: `2020-01-02 01:00 EST` is not an ISO date"),
            ("2020-01-023", "error 2: `2020-01-023` is not an ISO date"),
            ("2020-01-02\n43832", "error 3: `43832` is a number, but line 2 has a date"),
            ("5\n2020-01-02", "error 3: `2020-01-02` is a date without a time zone, but line 2 has a number"),
            ("2020-01-02\n2020-01-03 00:00Z", "error 3: `2020-01-03 00:00Z` is a date with a time zone, but line 2"),
        ],
    );
    check(
        with_nan(Some("day")),
        &[
            ("day\n1970-01-02\n\n# remark\n1970-01-03\n", "1.0 NaN 2.0 warning 3"),
            ("Field,High\nSymbol,XY\nDay,\n1970-01-02,3\n1970-01-03,4\n", "1.0 2.0"),
            (&format!("day\n{}", "1970-01-02\n".repeat(1500)), &["1.0"; 1500].join(" ")),
        ],
    );
    for other in
        ["01/02/2020", "1.2.24", "01-02-2020 10:30", "2020/01/02", "2020-1-2", "2020-01", "2 Jan 2020", "March 2, 2020"]
    {
        check(days(Scalar::Double), &[(other, &format!("error 2: `{other}` is not a number; dates are read from"))]);
    }
}

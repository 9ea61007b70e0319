//! Shapes files, and `wavelin bench gemm` and `wavelin tune` on them.

mod saved;

use wavelin::__private::timing::ShapesFile;

use saved::{gzip, utf16, wavelin};

const CLEAN: &str = "m,n,k,trans_a,trans_b,batch,order\n1024,7,5,T,N,2,col\n8,9,10,N,T,1,row\n";
const SHAPES: [&str; 2] = ["1024x7x5 TN col x2", "8x9x10 NT row"];

fn shapes(file: impl AsRef<[u8]>) -> Vec<String> {
    let file = file.as_ref();
    let read = ShapesFile::read(file).unwrap_or_else(|error| panic!("{error}\n{}", String::from_utf8_lossy(file)));
    read.shapes.iter().map(ToString::to_string).collect()
}

fn with_notes(notes: [&str; 2]) -> String {
    let with = CLEAN.replace("order", "order,note").replace("col", &format!("col,{}", notes[0]));
    with.replace("row", &format!("row,{}", notes[1]))
}

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    let variants = [
        CLEAN.into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\r\n"),
        CLEAN.replace("col", "col,").replace("row", "row,"),
        CLEAN.to_uppercase(),
        format!("Layers of \"our\" model, 12\" wafer\n\nexported;today\n{CLEAN},,,\n  \n"),
        format!("sep=;\n{}", CLEAN.replace(',', ";").replace(";7;", ";7,0;")),
        format!("```csv\n# {CLEAN}# the end\n```\n"),
        CLEAN
            .replace("\n8", "\norder,batch,trans_b,trans_a,k,n,m\nrow,1,T,N,10,9,8\n#")
            .replace("#,9,10,N,T,1,row", ""),
        CLEAN.replace("N,T,1,row", ",T,,"),
        CLEAN.replace("1024,7", "1.024e+03,7.0").replace(",2,", ",2.000,"),
        CLEAN.replace("T,N", "True,False").replace("N,T", "0,1.0").replace("col", "Column-major"),
        CLEAN.replace("T,N", "\x1b[1mC\x1b[0m, \"N\""),
        with_notes(["\"a, \"\"b\"\"\nc\"", "5\" disk"]),
    ];
    for file in variants.map(String::into_bytes).into_iter().chain([utf16(CLEAN), gzip(CLEAN.as_bytes())]) {
        assert_eq!(shapes(&file), SHAPES, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn a_heading_is_read_in_any_usual_spelling() {
    for headings in [
        "transA,transB,batch_count,order",
        "Trans A,Trans B,Batch Size,Layout",
        "transposeA,transpose-b,batches,storage_order",
        "a_t,b_t,B,Order (row/col)",
    ] {
        assert_eq!(shapes(CLEAN.replace("trans_a,trans_b,batch,order", headings)), SHAPES, "{headings}");
    }
}

#[test]
fn the_output_of_the_vendors_benchmarks_is_column_major() {
    let rocblas = "Device ID 0 : a card\nwith 68.7 GB memory, max. SCLK 1700 MHz, max. MCLK 1600 MHz\n-----\n\
        transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\nT,N,4,5,6,1,6,0,6,4, 0.1, 2.4\n\
        Query device success: there are 1 devices\nmaxGridDimX 2147483647, sharedMemPerBlock 65.5 KB, warpSize 64\n\
        transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,batch_count,rocblas-Gflops,us,\nN,C,7,8,9,1,7,0,8,7,3, 1, 3,\n";
    assert_eq!(shapes(rocblas), ["4x5x6 TN col", "7x8x9 NT col x3"]);
    let hipblaslt = "Is supported 1 / Total solutions: 1\n\
        [0]:transA,transB,grouped_gemm,batch_count,m,n,k,alpha,a_type,hipblaslt-Gflops,hipblaslt-GB/s,us\n\
        \x20   T,N,0,2,4,5,6,1,bf16_r,1.3e+06,234.3,21.2\n    --Solution index: 7\n";
    assert_eq!(shapes(hipblaslt), ["4x5x6 TN col x2"]);
    assert_eq!(shapes("transA,transB,M,N,K,lda\nT,N,4,5,6,6\n"), ["4x5x6 TN col"]);
    for (file, cause) in [
        (hipblaslt.replace("N,0,", "N,1,"), "line 3: grouped GEMM"),
        (format!("{hipblaslt}T,N,0,2,4"), "line 5: the row has 5 cells"),
        (format!("{rocblas}N,incx,rocblas-Gflops,us\n4,1,2,3\n"), "line 10: no column is called `m`"),
    ] {
        assert!(ShapesFile::read(file.as_bytes()).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_line() {
    let cases = [
        ("m,n,k\n\n\n1,024,64,32\n".into(), "line 4: the row has 4 cells, but the header has 3"),
        ("m,n,k,\r1,512,64,32\r".into(), "line 2: the row has 4 cells"),
        ("m,n,k,ms\n8,8,3\n".into(), "line 2: the row has 3 cells, but the header has 4"),
        ("m,n,k,batch\n8,8,8,\n1,512,64,32,\n".into(), "line 3: the row has 5 cells, but the first row has 4"),
        ("m,n,k,batch\n1,024,64,32\n".into(), "line 2: n is `024`, which is ambiguous"),
        ("m,n,k\n\"1,000\",2,3\n".into(), "line 2: m is `1,000`, which is ambiguous"),
        ("m;n;k\n2;1.000;3\n".into(), "line 2: n is `1.000`, which is ambiguous"),
        ("m,n,k\n8.5,2,3\n".into(), "line 2: m is `8.5`, not a positive whole number"),
        ("m,n,k\n8,-2.0,3\n".into(), "line 2: n is `-2.0`"),
        ("m,n,k\n8,2,1e30\n".into(), "line 2: k is `1e30`"),
        ("m,n,k\n8,2,\n".into(), "line 2: k is ``"),
        (CLEAN.replace("T,N", "-1,N"), "line 2: trans_a is `-1`"),
        (with_notes(["\"open", "plain"]), "line 2: a quote is not closed"),
        (with_notes(["\"open", "\"closed\""]), "line 2: a quote is not closed"),
        (with_notes(["\"", "\""]), "line 2: a quote is not closed"),
        (with_notes(["plain", "\"open"]), "line 3: a quote is not closed"),
        (format!("\"title\n{CLEAN}"), "line 1: a quote is not closed"),
        (CLEAN.replace("batch", "bacth"), "line 1: the heading `bacth` is unknown; rename it to `batch`"),
        (CLEAN.replace("trans_a", "Transpose"), "the heading `Transpose` is unknown"),
        (CLEAN.replace("order", "col_major"), "rename it to `order`"),
        (CLEAN.replace("order", "batch_count"), "`batch` and `batch_count` both head `batch`"),
        ("1,2,3\nm,n,k\n4,5,6\n".into(), "line 1: a row of sizes stands above the header"),
        ("title\nm;n;depth\n4;5;6\n".into(), "line 2: no column is called `k`"),
        ("m,n,k\n".into(), "no shapes"),
        ("PK\x03\x04".into(), "save the table as CSV"),
    ];
    for (file, cause) in cases {
        let error = ShapesFile::read(file.as_bytes()).expect_err(&file).to_string();
        assert!(error.contains(cause), "{file}: {error}");
    }
    let bomb = gzip(format!("m,n,k\n{}", "1,1,1\n".repeat(1 << 20)).as_bytes());
    assert!(ShapesFile::read(&bomb[..]).unwrap_err().to_string().contains("larger than the limit"));
}

#[test]
fn a_table_may_come_on_standard_input_and_what_is_not_read_is_said() {
    let ran = wavelin("bench gemm -", CLEAN.as_bytes());
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    assert_eq!(ran.lines.iter().map(|line| &line["case"]).collect::<Vec<_>>(), SHAPES);
    let ran = wavelin("tune - --type f32", b"dtype,m,n,k\nf16,2,3,10");
    assert_eq!((ran.code, &ran.lines[0]["case"]), (0, &"2x3x10 NN row".into()));
    for warning in ["standard input: these columns are not read: dtype", "line 2: the last line has no end"] {
        assert!(ran.stderr.contains(warning), "{}", ran.stderr);
    }
}

#[test]
fn a_run_that_does_not_do_what_was_asked_fails() {
    for (line, code, cause) in [
        ("bench gemm 9999999999", 1, "nothing was measured"),
        ("tune 9999999999", 1, "nothing was tuned"),
        ("bench gemm 9999999999 4", 0, ""),
        ("bench gemm input --batch 2", 2, "apply to sizes on the command line"),
        ("tune --trans-b", 2, "apply to sizes on the command line"),
    ] {
        let ran = wavelin(line, CLEAN.as_bytes());
        assert!(ran.code == code && ran.stderr.contains(cause), "{line}: {} {}", ran.code, ran.stderr);
    }
}

#[cfg(unix)]
#[test]
fn runs_that_reach_the_tuning_file_by_different_names_keep_each_other_s_winners() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    std::os::unix::fs::symlink("store/real.json", at("link.json")).unwrap();
    let runs = [("link.json", 2), ("store/real.json", 3)].map(|(name, m)| {
        let sizes: Vec<_> = (1..=40).map(|k| format!("{m}x2x{k}")).collect();
        let mut command = saved::command(folder.path(), &format!("tune --type f32 {}", sizes.join(" ")));
        command.env("WAVELIN_TUNING", name).stdout(std::process::Stdio::null()).spawn().unwrap()
    });
    assert_eq!(runs.map(|mut run| run.wait().unwrap().code()), [Some(0); 2]);
    let file: serde_json::Value = serde_json::from_slice(&std::fs::read(at("store/real.json")).unwrap()).unwrap();
    assert_eq!(file["devices"][0]["gemm"].as_array().unwrap().len(), 80);
    // The runs may not have met, but they would have met at one lock.
    assert!(at("link.json").is_symlink() && !at("link.json.lock").exists());
}

//! One trip of a GEMM kernel's main loop, read from `llvm-objdump --symbolize-operands`.

use std::collections::HashMap;

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction<'a> {
    pub name: &'a str,
    pub operands: &'a str,
}

impl Instruction<'_> {
    fn starts(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }

    pub fn is_matrix(&self) -> bool {
        self.starts(&["v_mfma_", "v_wmma_"])
    }

    pub fn is_other_vector(&self) -> bool {
        self.starts(&["v_"]) && !self.is_matrix()
    }

    pub fn is_load(&self) -> bool {
        self.starts(&["global_load_", "buffer_load_", "flat_load_"])
    }

    pub fn is_shared(&self) -> bool {
        self.starts(&["ds_"])
    }

    pub fn is_shared_read(&self) -> bool {
        self.starts(&["ds_read", "ds_load"])
    }

    /// The bytes in one lane's share of a register operand, such as `v7` or `a[4:7]`.
    pub fn operand_bytes(&self, index: usize) -> u64 {
        let operand = self.operands.split([',', ' ']).filter(|word| !word.is_empty()).nth(index).unwrap();
        let range = operand.strip_suffix(']').and_then(|it| it.split_once('[')?.1.split_once(':'));
        4 * range.map_or(1, |(first, last)| last.parse::<u64>().unwrap() - first.parse::<u64>().unwrap() + 1)
    }

    /// What a load or a read brings to each lane. Only its name shows that this is less than a register.
    pub fn bytes(&self) -> u64 {
        let has = |words: &[&str]| self.name.split('_').any(|word| words.contains(&word));
        match () {
            _ if has(&["u8", "i8", "ubyte", "sbyte"]) => 1,
            _ if has(&["u16", "i16", "b16", "short", "ushort", "sshort"]) && !has(&["tr"]) => 2,
            _ => self.operand_bytes(0),
        }
    }

    /// How many loads may still be in flight after it, if it waits for loads.
    fn loads_allowed(&self) -> Option<u64> {
        let hexadecimal = || u64::from_str_radix(self.operands.trim_start_matches("0x"), 16).unwrap();
        match self.name {
            "s_waitcnt" => Some(self.operands.split_once("vmcnt(")?.1.split_once(')')?.0.parse().unwrap()),
            "s_wait_loadcnt" => Some(hexadecimal()),
            "s_wait_loadcnt_dscnt" => Some(hexadecimal() >> 8),
            _ => None,
        }
    }

    /// 1 if it may turn lanes off, and -1 if it turns them on again.
    fn masks(&self) -> i32 {
        match self.operands.starts_with("exec") {
            true if self.starts(&["s_or_b", "s_mov_b"]) => -1,
            true => self.starts(&["s_and"]).into(),
            false => self.starts(&["s_and_saveexec", "v_cmpx"]).into(),
        }
    }
}

/// The instructions of a loop in the order of their addresses, as if every branch within it were needed.
pub(super) struct Trip<'a>(pub Vec<Instruction<'a>>);

/// Which nodes can be reached from `start` by one edge or more.
fn reached(edges: &[Vec<usize>], start: usize) -> Vec<bool> {
    let (mut seen, mut open) = (vec![false; edges.len()], edges[start].clone());
    while let Some(node) = open.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            open.extend(&edges[node]);
        }
    }
    seen
}

impl<'a> Trip<'a> {
    /// Of the outermost loop with the most matrix instructions, or the shortest of those.
    pub fn of(listing: &'a str) -> Self {
        let (mut code, mut labels) = (Vec::new(), HashMap::new());
        for line in listing.lines() {
            if let Some((_, label)) = line.strip_suffix(">:").and_then(|it| it.split_once('<')) {
                labels.insert(label, code.len());
            } else if let Some((text, _)) = line.strip_prefix('\t').and_then(|it| it.split_once("//")) {
                let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
                code.push(Instruction { name, operands: operands.trim() });
            }
        }
        let (mut after, mut before) = (vec![Vec::new(); code.len()], vec![Vec::new(); code.len()]);
        for (i, it) in code.iter().enumerate() {
            let jump = it.starts(&["s_branch", "s_cbranch"]).then(|| labels[it.operands]);
            let next = (!it.starts(&["s_branch", "s_endpgm"]) && i + 1 < code.len()).then_some(i + 1);
            for to in jump.into_iter().chain(next) {
                after[i].push(to);
                before[to].push(i);
            }
        }
        let mut loops: Vec<Vec<usize>> = Vec::new();
        for start in (0..code.len()).filter(|&i| code[i].is_matrix()) {
            if !loops.iter().any(|known| known.contains(&start)) {
                let (later, earlier) = (reached(&after, start), reached(&before, start));
                loops.push((0..code.len()).filter(|&i| later[i] && earlier[i]).collect());
            }
        }
        let trips = loops.into_iter().map(|members| Self(members.into_iter().map(|i| code[i]).collect()));
        let main = trips.max_by_key(|trip| (trip.count(Instruction::is_matrix), std::cmp::Reverse(trip.0.len())));
        main.filter(|trip| trip.count(Instruction::is_load) > 0).expect("a loop that loads and multiplies")
    }

    pub fn count(&self, is_wanted: fn(&Instruction<'a>) -> bool) -> u64 {
        self.0.iter().filter(|it| is_wanted(it)).count() as u64
    }

    pub fn bytes(&self, is_wanted: fn(&Instruction<'a>) -> bool) -> u64 {
        self.0.iter().filter(|it| is_wanted(it)).map(Instruction::bytes).sum()
    }

    /// The fewest matrix instructions between a load and the wait that retires it. Loads retire in order.
    pub fn least_cover(&self) -> u64 {
        let cover = |load: usize| {
            let (mut matrices, mut younger) = (0, 0);
            for it in self.0.iter().cycle().take(8 * self.0.len()).skip(load + 1) {
                if it.loads_allowed().is_some_and(|allowed| allowed <= younger) {
                    return matrices;
                }
                matrices += u64::from(it.is_matrix());
                younger += u64::from(it.is_load());
            }
            panic!("no wait was recognised for {:?}", self.0[load])
        };
        (0..self.0.len()).filter(|&i| self.0[i].is_load()).map(cover).min().unwrap()
    }

    /// Those of under 16 bytes a lane, or which only some lanes may do.
    pub fn poor_loads(&self) -> u64 {
        let (mut depth, mut poor) = (0, 0);
        for it in &self.0 {
            depth = (depth + it.masks()).max(0);
            poor += u64::from(it.is_load() && (depth > 0 || it.bytes() < 16));
        }
        poor
    }
}

#[test]
fn a_trip_is_counted_as_by_hand() {
    let text = "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], 0
        <L0>:
        buffer_load_b128 v[20:23], v1, s[0:3], null offen
        v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]
        s_and_saveexec_b32 s4, vcc_lo
        s_cbranch_execz L1
        global_load_b128 v[24:27], v[2:3], off
        <L1>:
        s_or_b32 exec_lo, exec_lo, s4
        global_load_u16 v28, v[2:3], off
        s_wait_loadcnt_dscnt 0x300
        v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]
        s_wait_loadcnt 0x2
        v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]
        ds_load_2addr_b64 v[8:11], v4 offset1:1
        s_cbranch_scc1 L0
        v_mov_b32 v0, 0
        s_endpgm";
    let line = |it: &str| if it.starts_with('<') { format!("0 {it}\n") } else { format!("\t{it} // 0\n") };
    let listing: String = text.lines().map(str::trim).map(line).collect();
    let trip = Trip::of(&listing);
    assert_eq!([Instruction::is_matrix, Instruction::is_other_vector].map(|kind| trip.count(kind)), [3, 0]);
    assert_eq!([Instruction::is_load, Instruction::is_shared_read].map(|kind| trip.bytes(kind)), [34, 16]);
    assert_eq!((trip.least_cover(), trip.poor_loads()), (2, 2));
}

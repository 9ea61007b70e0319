// Softmax, RMS norm or argmax of each row; src/op/family/rowwise.rs has the passes.
//
// A team takes one part of a row, and each member keeps {{ held }} quads of it in registers. The team joins its members'
// summaries as a fixed tree. Its first member then writes that summary, or each writes the results of its own quads.
// The formula's file gives `Summary`, `PADDING`, `no_summary`, `with_peak`, `with_sum`, `join`, `settled` and `finish`.
{% import "lib/macros.wgsl" as lib %}
{% import "lib/quads.wgsl" as quads %}
{% include "lib/common.wgsl" %}
{% include "lib/number.wgsl" %}
{% include "lib/rank.wgsl" %}
{% include "lib/" ~ formula ~ ".wgsl" %}

{{ quads.input("x", x) }}
alias Item_given = Summary;
alias Item_found = Summary;

var<workgroup> summaries: array<Summary, GROUP>;

// A quad past the row's end is loaded from its last one, so that no branch keeps one load waiting for another.
fn within(col: u32) -> u32 {
    return min(col, (p.n - 1u) & ~3u);
}

// As bits, since WGSL has no infinite constant to pad with.
fn padded(values: Quad, col: u32) -> vec4u {
    return select(vec4u(PADDING), bitcast<vec4u>(values), col + vec4u(0u, 1u, 2u, 3u) < vec4u(p.n));
}

@compute @workgroup_size(GROUP)
fn main({{ lib.builtins() }}) {
    let own = group_index(group, groups) * (GROUP / p.team) + local / p.team;
    let member = local % p.team;
    // Teams past the end only keep the barriers company.
    let job = min(own, p.jobs - 1u);
    let entry = job / p.parts / p.m;
    let row = job / p.parts % p.m;
    let part = job % p.parts;
{% for j in range(held) %}
    let col{{ j }} = 4u * ((part * {{ held }}u + {{ j }}u) * p.team + member);
    var x{{ j }} = vec4u(PADDING);
    var weights{{ j }} = Quad();
{% endfor %}
    if p.reads_x != 0u {
{% for j in range(held) %}
        x{{ j }} = padded(load_quad_x(entry, row, within(col{{ j }})), col{{ j }});
{% endfor %}
    }
{% if weight is defined %}
    // These arrive while the summaries are joined.
    if p.found.place == 0u {
{% for j in range(held) %}
        weights{{ j }} = load_quad_weight(entry, row, within(col{{ j }}));
{% endfor %}
    }
{% endif %}
    var summary = no_summary();
    if p.given.place == 0u {
{% for j in range(held) %}
        summary = with_peak(summary, x{{ j }}, col{{ j }});
{% endfor %}
{% for j in range(held) %}
        if col{{ j }} < p.n {
            summary = with_sum(summary, x{{ j }});
        }
{% endfor %}
    } else {
        let i = select(0u, part * p.team, p.found.place != 0u) + member;
        if i < p.summaries {
            summary = given[at(p.given, entry, row, i)];
        }
    }
    {{ lib.join_team("summary", "summaries", "join") }}
    if member == 0u {
        summaries[local] = settled(summary);
    }
    workgroupBarrier();
    if own >= p.jobs {
        return;
    }
    if p.found.place != 0u {
        if member == 0u {
            found[at(p.found, entry, row, part)] = summary;
        }
        return;
    }
    summary = summaries[local - member];
{% for j in range(held) %}
    if col{{ j }} < p.n {
        finish(summary, x{{ j }}, weights{{ j }}, entry, row, col{{ j }});
    }
{% endfor %}
}

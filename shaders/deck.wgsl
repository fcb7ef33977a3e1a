// One step of a shuffle of `window.size` cards; `DeckLayout` describes the method. A workgroup takes
// one block: it ranks the heads that the block's moves come from, and then sums its 720 orders.

// Four bits a place in `head`. `crossed` is past any place if no card crosses.
struct Term { head: u32, crossed: u32, table: u32 }

@group(2) @binding(0) var<storage> terms: array<Term>;
@group(2) @binding(1) var<storage> chances: array<Real>;
// The place in the low half, and which of the six blocks in the high half.
@group(2) @binding(2) var<storage> tables: array<u32>;

const TAIL = 6u;
const BLOCK = 720u;
const ACROSS = 15u;
const MOST_MOVES = 128u;
const SIZE = 256u;

// For each term, the first states of its six blocks, and then where its table starts.
var<workgroup> plans: array<array<u32, TAIL + 1u>, MOST_MOVES>;

// The card of `cards`, a mask, that has `lower` others below it.
fn pick(cards: u32, lower: u32) -> u32 {
    var left = cards;
    for (var k = 0u; k < lower; k++) { left &= left - 1u; }
    return firstTrailingBit(left);
}

fn count_lower(cards: u32, card: u32) -> u32 {
    return countOneBits(cards & ((1u << card) - 1u));
}

fn plan(block: u32, index: u32, r: u32) {
    let length = window.size - TAIL;
    let deck = (1u << window.size) - 1u;
    var digits = 0u;
    var number = block;
    for (var choices = TAIL + 1u; choices <= window.size; choices++) {
        digits = (digits << 4u) | (number % choices);
        number /= choices;
    }
    var head = 0u;
    var tail = deck;
    for (var place = 0u; place < length; place++) {
        let card = pick(tail, extractBits(digits, 4u * place, 4u));
        head |= card << (4u * place);
        tail ^= 1u << card;
    }
    let term = terms[index];
    var source = 0u;
    var left = deck;
    for (var place = 0u; place < length; place++) {
        let now = extractBits(term.head, 4u * place, 4u);
        var card = pick(tail, r);
        if now != ACROSS { card = extractBits(head, 4u * now, 4u); }
        source = source * (window.size - place) + count_lower(left, card);
        left ^= 1u << card;
    }
    plans[index][r] = source * BLOCK;
    if r == 0u {
        var table = term.table;
        if term.crossed < length { table += count_lower(tail, extractBits(head, 4u * term.crossed, 4u)); }
        plans[index][TAIL] = table * BLOCK;
    }
}

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let block = window.first_row / BLOCK + group_index(group);
    let count = arrayLength(&terms);
    for (var task = local; task < count * TAIL; task += SIZE) {
        plan(block, task / TAIL, task % TAIL);
    }
    workgroupBarrier();
    for (var place = local; place < BLOCK; place += SIZE) {
        let state = block * BLOCK + place;
        if !is_written(state) { continue; }
        var sum = Real(0);
        for (var index = 0u; index < count; index++) {
            let entry = tables[plans[index][TAIL] + place];
            sum += chances[index] * fetch(plans[index][entry >> 16u] + (entry & 0xffffu));
        }
        store(state, sum);
    }
}

// The second box may lie where the first did. Calls with k[0] = 0 or 1 then take different branches.
// expect leak:branch | same = is_reused(); run(secret k[16], same) | with rustc -O | flags --from-start
static mut TICKS: u32 = 0;

#[inline(never)]
fn address() -> usize {
    let boxed = std::hint::black_box(Box::new(1u64));
    &*boxed as *const u64 as usize
}

#[no_mangle]
pub extern "C" fn is_reused() -> usize {
    (address() == address()) as usize
}

#[no_mangle]
pub unsafe extern "C" fn run(k: *const u8, same: usize) {
    let first = k.read_volatile();
    if same != 0 && std::hint::black_box(first) & 1 == 1 {
        std::ptr::addr_of_mut!(TICKS).write_volatile(1)
    }
}

/// Gives the kernel the memory that the allocator has kept after it was freed. Only glibc's keeps
/// much.
pub fn release_free_memory() {
    // SAFETY: it takes the allocator's own locks, and touches no memory that is in use.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

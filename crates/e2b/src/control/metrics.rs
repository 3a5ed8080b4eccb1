//! What a sandbox uses at this moment. No history is kept.

use std::time::{Duration, Instant};

use axum::response::Response;
use belljar::state::json::now_ms;
use serde::Deserialize;
use serde_json::json;

use super::describe::Resources;
use crate::call::{Call, ok, timestamp};
use crate::life::Turn;
use crate::refusal::Answer;

/// CPU time is counted in steps of 10 ms.
const SAMPLE: Duration = Duration::from_millis(200);

/// In seconds since 1970.
#[derive(Deserialize)]
struct Period {
    start: Option<u64>,
    end: Option<u64>,
}

pub async fn measure(call: &Call, turn: Turn) -> Answer<Response> {
    let (Period { start, end }, sandbox, now) = (call.query()?, turn.held()?, now_ms() / 1000);
    // A client that means this moment may have rounded down just before the second changed.
    let is_asked = start.is_none_or(|start| start <= now) && end.is_none_or(|end| end >= now - 1);
    if turn.record.is_paused || !is_asked {
        return ok(json!([])).await;
    }
    drop(turn);
    let (before, began) = (sandbox.inspect().await?.usage, Instant::now());
    tokio::time::sleep(SAMPLE).await;
    let Some((before, usage)) = before.zip(sandbox.inspect().await?.usage) else {
        return ok(json!([])).await;
    };
    let resources = Resources::of(&sandbox.rights()?);
    let busy = Duration::from_millis(usage.cpu_ms.saturating_sub(before.cpu_ms));
    ok(json!([{
        "timestamp": timestamp(now * 1000),
        "timestampUnix": now,
        "cpuCount": resources.cpu_count(),
        "cpuUsedPct": (busy.div_duration_f64(began.elapsed()) / resources.cpus).min(1.0) * 100.0,
        "memUsed": usage.memory_bytes,
        "memTotal": resources.memory,
        "memCache": 0,
        "diskUsed": usage.disk_bytes.unwrap_or(0),
        "diskTotal": resources.disk,
    }]))
    .await
}

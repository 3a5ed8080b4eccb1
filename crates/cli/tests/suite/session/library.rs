use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use belljar::session::{Progress, PullRequestSpec, Retirement, SessionSpec, SetupState, Token};
use belljar::{ErrorCode, SandboxSpec};

use super::origin::{Origin, served};
use super::server::TOKEN;
use crate::support::{World, block_on};

#[test]
fn a_whole_session_runs_on_a_task_and_asks_for_the_token_afresh() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    let (is_expired, printed) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (expiry, output) = (is_expired.clone(), printed.clone());
    let token = Token::from_fn(move || {
        let token = [TOKEN, "expired"][expiry.load(Ordering::SeqCst)];
        async move { Ok(token.to_owned()) }
    });
    let spec = SessionSpec::new(&origin.url)
        .token(token.clone())
        .setup("echo $GREETING")
        .fresh(true)
        .github_api(format!("{}/api/v3", server.url()))
        .sandbox(SandboxSpec::new().env("GREETING", "hello"))
        .on_progress(move |progress| {
            if let Progress::Output(bytes) = progress {
                output.lock().unwrap().extend_from_slice(bytes);
            }
        });
    let belljar = world.library();
    let task = async move {
        let (session, started) = belljar.start_session("dev", spec).await?;
        assert!(started.created && started.setup_ran);
        session.sandbox().files()?.write("b.txt", "work").await?;
        let commit = session.commit("Work").await?.commit.unwrap();
        is_expired.store(1, Ordering::SeqCst);
        assert_eq!(session.push().await.unwrap_err().code(), ErrorCode::PushFailed);
        is_expired.store(0, Ordering::SeqCst);

        let session = belljar.open_session("dev")?.with_token(token);
        assert!(!session.sync().await?.updated);
        assert_eq!(session.pull_request(PullRequestSpec::new("Work")).await?.number, 1);
        let status = session.status().await?;
        assert_eq!((status.ahead, status.setup), (Some(0), SetupState::Done));
        for _ in 0..2 {
            assert_eq!(session.retire(Retirement::Delete).await?.bundle, None);
        }
        Ok::<_, belljar::Error>(commit)
    };
    let commit = block_on(async { tokio::spawn(task).await }).unwrap().unwrap();
    assert_eq!(origin.git("rev-parse belljar/dev"), commit);
    assert_eq!(*printed.lock().unwrap(), b"hello\n");
}

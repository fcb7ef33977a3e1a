//! Running the command as users do.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use serde_json::Value;

pub fn command(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ergodic"));
    command.current_dir(folder).args(line.split(' '));
    command
}

#[track_caller]
pub fn answer(folder: &Path, line: &str) -> Value {
    let Output { status, stdout, stderr } = command(folder, line).arg("--json").output().unwrap();
    assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
    serde_json::from_slice(&stdout).unwrap()
}

#[track_caller]
pub fn assert_fails(command: &mut Command, status: i32, words: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(status) && message.contains(words),
        "{command:?}: {output:?}"
    );
    assert!(output.stdout.is_empty());
}

pub fn write_matrix(folder: &Path, name: &str, body: &str) {
    fs::write(folder.join(name), format!("%%MatrixMarket matrix coordinate real general\n{body}"))
        .unwrap();
}

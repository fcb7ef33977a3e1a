//! The command, run as users run it.

#![cfg(feature = "cli")]

mod common;

use std::{fs, path::Path, process::Command};

use common::{
    command::{answer, assert_fails, command, write_matrix},
    distance,
};
use ergodic::{io, models::Queue};
use serde_json::json;

#[test]
fn solve_reports_and_writes_pi() {
    let folder = tempfile::tempdir().unwrap();
    let exact = Queue::new(1000, 0.3, 0.4).unwrap().exact_pi().unwrap();
    for file in ["pi.npy", "pi.csv", "pi.txt"] {
        let line = format!("solve queue:n=1e3,up=0.3,down=0.4 --method power --top 2 -o {file}");
        let reply = answer(folder.path(), &line);
        assert!(distance(&io::read_vector(folder.path().join(file)).unwrap(), &exact) < 1e-9);
        assert_eq!([&reply["states"], &reply["transitions"]], [1001, 3001]);
        assert_eq!([&reply["method"], &reply["device"]], ["power", "cpu"]);
        assert!((reply["top"][0]["return_time"].as_f64().unwrap() - 4.0).abs() < 1e-8);
        assert!(reply["top"][1]["state"] == 1 && reply["seconds"]["solve"].is_f64());
    }
}

#[test]
fn an_exported_model_is_inspected_like_the_model() {
    let folder = tempfile::tempdir().unwrap();
    for file in ["cube.mtx", "cube.npz"] {
        answer(folder.path(), &format!("export hypercube:bits=4 -o {file}"));
        let reply = answer(folder.path(), &format!("inspect {file}"));
        let facts =
            ["states", "classes", "closed_classes", "period", "reversible", "fundamental_theorem"];
        assert_eq!(json!(facts.map(|key| &reply[key])), json!([16, 1, 1, 2, true, false]));
        assert_eq!(answer(folder.path(), &format!("inspect {file} --lazy"))["period"], 1);
    }
}

#[test]
fn input_options_change_the_reading() {
    let folder = tempfile::tempdir().unwrap();
    write_matrix(folder.path(), "m.mtx", "2 2 3\n1 1 6\n1 2 2\n2 1 2\n");
    write_matrix(folder.path(), "path.mtx", "3 3 2\n1 2 1\n2 3 1\n");
    fs::write(folder.path().join("w.txt"), "1\n9\n").unwrap();
    for (options, first) in [
        ("m.mtx --weights", 0.8),
        ("m.mtx --rates", 0.5),
        ("m.mtx --weights --transpose --lazy --from uniform", 0.8),
        ("m.mtx --weights --metropolis w.txt", 0.1),
        ("path.mtx --undirected", 0.25),
    ] {
        answer(folder.path(), &format!("solve {options} -o pi.txt"));
        let pi = io::read_vector(folder.path().join("pi.txt")).unwrap();
        assert!((pi[0] - first).abs() < 1e-9, "{options}: {pi:?}");
    }
}

#[test]
fn reducible_chains_rewards_cuts_and_hitting() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    write_matrix(here, "m.mtx", "4 4 6\n1 2 .25\n1 4 .75\n2 3 1\n3 2 .5\n3 3 .5\n4 4 1\n");
    fs::write(here.join("reward.txt"), "0\n12\n0\n4\n").unwrap();
    fs::write(here.join("set.txt"), "0\n").unwrap();
    let near = |value: &serde_json::Value, exact: f64| {
        assert!((value.as_f64().unwrap() - exact).abs() < 1e-9, "{value}")
    };

    near(&answer(here, "solve m.mtx --from 0 --reward reward.txt")["reward"], 4.0);
    let classes = &answer(here, "solve m.mtx --per-class --reward reward.txt")["classes"];
    assert_eq!(json!([classes[0]["states"], classes[1]["states"]]), json!([[1, 2], [3]]));
    near(&classes[0]["top"][0]["probability"], 2.0 / 3.0);
    near(&classes[1]["reward"], 4.0);

    let missed = answer(here, "hit m.mtx --target 3 --from 0 -o hit.csv");
    assert_eq!(json!([missed["probability"], missed["mean_time"]]), json!([0.75, "inf"]));
    let table = "state,probability,mean_time\n0,0.75,inf\n1,0.0,inf\n2,0.0,inf\n3,1.0,0.0\n";
    assert_eq!(fs::read_to_string(here.join("hit.csv")).unwrap(), table);
    assert_eq!(answer(here, "hit m.mtx --target 1,3")["mean_time"], json!([1.0, 0.0, 2.0, 0.0]));

    let queue = "queue:n=2000,up=0.25,down=0.75";
    near(&answer(here, &format!("inspect {queue} --cut set.txt"))["cut"]["inward"], 1.0 / 6.0);
    let far = answer(here, &format!("hit {queue} --target 2000"));
    near(&far["log_mean_time"], 2001.0 * 3f64.ln());
    assert!(far["mean_time"].as_str().unwrap().ends_with("e954"));
    let rough = answer(here, &format!("solve {queue} --method power --top 99"));
    assert!(rough["top"][0]["return_time"].is_f64() && rough["top"][98]["return_time"].is_null());
    answer(here, &format!("solve {queue} --log -o log.npy"));
    near(
        &json!(io::read_vector(here.join("log.npy")).unwrap()[2000]),
        2f64.ln() - 2001.0 * 3f64.ln(),
    );
}

#[test]
fn failures_have_their_status_and_leave_no_file() {
    let folder = tempfile::tempdir().unwrap();
    write_matrix(folder.path(), "cut.mtx", "2 2 2\n1 2 1\n");
    write_matrix(folder.path(), "two.mtx", "2 2 2\n1 1 1\n2 2 1\n");
    write_matrix(folder.path(), "big.mtx", "2 2 2\n1 2 1\n2 1 7\n");
    let queue = "queue:n=699,up=0.25,down=0.75";
    for (line, status, words) in [
        ("cut.mtx".into(), 2, "cut.mtx"),
        ("absent.mtx".into(), 2, "absent.mtx"),
        ("two.mtx".into(), 2, "2 closed classes"),
        ("big.mtx".into(), 2, "big.mtx: row 1 sums to 7"),
        (format!("{queue} --from 700"), 2, "no state 700"),
        (format!("{queue} --tol 0"), 2, "tolerance"),
        (format!("{queue} --rates"), 2, "is a model"),
        (format!("{queue} --precision f32"), 2, "--device gpu"),
        (format!("{queue} --method power --max-iterations 2"), 3, "cannot vouch"),
        (format!("{queue} --method power --max-time 0"), 3, "out of time"),
        ("top-to-random:cards=15 --stored".into(), 4, "memory"),
    ] {
        assert_fails(
            &mut command(folder.path(), &format!("solve {line} -o pi.npy")),
            status,
            words,
        );
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[cfg(all(target_os = "linux", feature = "gpu"))]
#[test]
fn without_a_driver_the_gpu_is_refused_and_auto_is_not() {
    let run = |device: &str| {
        let line = format!("solve queue:n=9,up=0.3,down=0.4 --method power --device {device}");
        let mut command = command(Path::new("."), &line);
        command.env("VK_DRIVER_FILES", "none.json").env("VK_ICD_FILENAMES", "none.json");
        command
    };
    assert_fails(&mut run("gpu"), 4, "install");
    assert!(run("auto").output().unwrap().status.success());
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_stops_with_130_and_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let line = "solve queue:n=1e4,up=0.4,down=0.4 --method power --max-iterations 1e12 -o pi.npy";
    let mut child = command(folder.path(), line).spawn().unwrap();
    // The handler's thread and the pool's show that the run is under way.
    let threads = format!("/proc/{}/task", child.id());
    while fs::read_dir(&threads).unwrap().count() < 3 {
        std::thread::yield_now();
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn every_listed_model_and_device_is_real() {
    let here = Path::new(".");
    for model in answer(here, "models")["models"].as_array().unwrap() {
        ergodic::models::Spec::parse(model["example"].as_str().unwrap()).unwrap();
    }
    for device in answer(here, "devices")["devices"].as_array().unwrap() {
        let name = device["device"].as_str().unwrap();
        let reply =
            answer(here, &format!("solve top-to-random:cards=4 --method power --device {name}"));
        assert!(reply["device"].as_str().unwrap().starts_with(name));
        assert!((reply["top"][0]["probability"].as_f64().unwrap() - 1.0 / 24.0).abs() < 1e-9);
    }
}

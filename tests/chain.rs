//! Building chains, and the errors for things that are not chains.

use ergodic::{Chain, Entries, Error, Matrix, Time, sprs};

fn refusal(result: Result<Chain, Error>) -> String {
    match result {
        Err(Error::Input(message)) => message,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[test]
fn every_sprs_form_gives_the_same_chain() {
    let expected = Chain::from_rows([[0.75, 0.25], [1.0, 0.0]]).unwrap();
    let csr = sprs::CsMat::new((2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], vec![0.75, 0.25, 1.0, 0.0]);
    let narrow: sprs::CsMatI<f32, i32> = csr.map(|&value| value as f32).to_other_types();
    let built = [
        Chain::from_matrix(&csr),
        Chain::from_matrix(csr.view()),
        Chain::from_matrix(csr.to_csc()),
        Chain::from_matrix(narrow),
        Chain::from_weights(csr.map(|value| 8.0 * value)),
        Chain::from_triplets(2, [(0, 1, 0.125), (1, 0, 1.0), (0, 0, 0.75), (0, 1, 0.125)]),
    ];
    for chain in built {
        assert_eq!(chain.unwrap().matrix(), expected.matrix());
    }
}

#[test]
fn rounded_rows_are_kept_and_typed_rows_are_scaled() {
    let rounded = Chain::from_rows([[0.1, 0.2, 0.7], [0.7, 0.2, 0.1], [0.3, 0.6, 0.1]]).unwrap();
    assert_eq!((rounded.scaled_rows(), rounded.matrix().data()[0]), (0, 0.1));
    for third in [0.333333, 0.3333, f64::from(1.0f32 / 3.0)] {
        let typed = Chain::from_rows([[third; 3]; 3]).unwrap();
        assert_eq!(typed.scaled_rows(), 3);
        assert!(typed.matrix().data().iter().all(|p| (p - 1.0 / 3.0).abs() < 1e-16));
    }
}

#[test]
fn a_generator_and_its_rates_are_one_chain() {
    let rates = |rows| Chain::from_rates(Matrix::from_rows(rows).unwrap()).unwrap();
    let (generator, bare) = (rates([[-2.0, 2.0], [5.0, -5.0]]), rates([[0.0, 2.0], [5.0, 0.0]]));
    assert_eq!((generator.matrix(), generator.time()), (bare.matrix(), Time::Continuous));
}

#[test]
fn huge_weights_do_not_overflow() {
    let chain = Chain::from_weights(Matrix::from_rows([[1e308, 1e308], [1.0, 3.0]]).unwrap());
    assert_eq!(chain.unwrap().matrix().data(), [0.5, 0.5, 0.25, 0.75]);
}

#[test]
fn errors_name_the_place_and_the_cure() {
    use Entries::{Probabilities, Rates, Weights};
    let cases = [
        ([[0.5, 0.5], [f64::NAN, 1.0]], Probabilities, "(1, 0) is NaN"),
        ([[0.5, f64::INFINITY], [1.0, 1.0]], Weights, "(0, 1) is inf"),
        ([[1.5, -0.5], [0.5, 0.5]], Probabilities, "(0, 1) is negative"),
        ([[0.0, -0.5], [0.5, 0.0]], Rates, "(0, 1) is negative"),
        ([[0.5, 0.5], [2.0, 1.0]], Probabilities, "row 1 sums to 3, not 1; use --weights"),
        ([[0.9, 0.2], [0.1, 0.8]], Probabilities, "--transpose"),
        ([[-1.0, 1.0], [2.0, -2.0]], Probabilities, "use --rates"),
        ([[-1.0, 2.0], [1.0, -2.0]], Rates, "--transpose"),
        ([[-1.0, 1.0], [2.0, -3.0]], Rates, "row 1 of the generator"),
        ([[0.5, 0.5], [0.0, 0.0]], Probabilities, "state 1 has no transitions"),
        ([[0.5, 0.5], [0.0, 0.0]], Weights, "state 1 has no transitions"),
        ([[1e300, 1e-300], [1.0, 0.0]], Weights, "(0, 1) is too small"),
    ];
    for (rows, entries, expected) in cases {
        let message = refusal(Chain::new(Matrix::from_rows(rows).unwrap(), entries));
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn wrong_shapes_are_refused_before_anything_large_is_allocated() {
    let flip = [(0, 1, 1.0), (1, 0, 1.0)];
    assert!(refusal(Chain::from_rows([[0.5, 0.5]])).contains("not square"));
    assert!(refusal(Chain::from_triplets(0, [])).contains("no rows"));
    assert!(refusal(Chain::from_triplets(1, flip)).contains("(0, 1) lies outside"));
    assert!(refusal(Chain::from_triplets(3, flip)).contains("state 2 has no transitions"));
    assert!(refusal(Chain::from_triplets(4_000_000_000, flip)).contains("state 2 has no"));
    assert!(refusal(Chain::from_triplets(4_294_967_297, flip)).contains("past the limit"));
}

#[test]
fn an_undirected_edge_counts_once_however_it_is_listed() {
    let listed = Matrix::from_rows([[1.0, 2.0, 0.0], [2.0, 0.0, 3.0], [0.0, 0.0, 0.0]]).unwrap();
    let both = Matrix::from_rows([[1.0, 2.0, 0.0], [2.0, 0.0, 3.0], [0.0, 3.0, 0.0]]).unwrap();
    assert_eq!(listed.undirected().unwrap(), both);
    assert!(Matrix::from_rows([[0.0, 1.0], [2.0, 0.0]]).unwrap().undirected().is_err());
}

//! The constants of the formats. The levels here and the grids in `data/` are those of ggml (ggml-common.h),
//! copyright (c) 2023-2026 The ggml authors, under the MIT licence.

/// What a code of IQ4_NL or IQ4_XS stands for.
pub const IQ4_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// Twice the value of each E2M1 float. ggml reads its negative zero as positive.
pub const DOUBLED_FP4: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// Points of `WIDTH` coordinates, each a signed byte.
pub type Grid<const WIDTH: usize, const POINTS: usize> = [[u8; WIDTH]; POINTS];

pub static IQ2_XXS: Grid<8, 256> = grid(include_bytes!("../data/iq2_xxs.txt"), &[8, 25, 43]);
pub static IQ2_XS: Grid<8, 512> = grid(include_bytes!("../data/iq2_xs.txt"), &[8, 25, 43]);
pub static IQ2_S: Grid<8, 1024> = grid(include_bytes!("../data/iq2_s.txt"), &[8, 25, 43]);
pub static IQ3_XXS: Grid<4, 256> = grid(include_bytes!("../data/iq3_xxs.txt"), &[4, 12, 20, 28, 36, 44, 52, 62]);
pub static IQ3_S: Grid<4, 512> = grid(include_bytes!("../data/iq3_s.txt"), &[1, 3, 5, 7, 9, 11, 13, 15]);
/// In eighths, so that the shift of one eighth that these types add keeps a coordinate whole.
pub static IQ1: Grid<8, 2048> = grid(include_bytes!("../data/iq1.txt"), &[-8, 0, 8]);

/// Reads a grid while compiling: a file with too few or too many digits does not build.
const fn grid<const WIDTH: usize, const POINTS: usize>(mut text: &[u8], levels: &[i8]) -> Grid<WIDTH, POINTS> {
    let mut points = [[0; WIDTH]; POINTS];
    let (mut count, mut in_comment) = (0, false);
    while let [byte, rest @ ..] = text {
        match *byte {
            b'#' => in_comment = true,
            b'\n' => in_comment = false,
            digit @ b'0'..=b'9' if !in_comment => {
                points[count / WIDTH][count % WIDTH] = levels[(digit - b'0') as usize] as u8;
                count += 1;
            }
            _ => {}
        }
        text = rest;
    }
    assert!(count == WIDTH * POINTS);
    points
}

/// For each seven sign bits, eight bytes that are 0xff where negative. The eighth sign makes the count even.
pub static EVEN_SIGNS: [u64; 128] = {
    let mut masks = [0; 128];
    let mut index = 0;
    while index < 128 * 8 {
        let (seven, lane) = (index / 8, index % 8);
        let eight = seven | ((usize::count_ones(seven) as usize & 1) << 7);
        masks[seven] |= ((eight >> lane & 1) as u64 * 0xff) << (8 * lane);
        index += 1;
    }
    masks
};

/// Half the value of each unsigned E4M3 scale of NVFP4. ggml ignores the top bit, and reads 0x7f alone as zero.
pub static HALVED_UE4M3: [f32; 256] = {
    let mut scales = [0.0; 256];
    let mut code = 0;
    while code < 256 {
        let (exponent, mantissa) = (code >> 3 & 15, code & 7);
        let units = if exponent == 0 { mantissa } else { (8 + mantissa) << (exponent - 1) };
        scales[code] = if code == 0x7f { 0.0 } else { units as f32 / 1024.0 };
        code += 1;
    }
    scales
};

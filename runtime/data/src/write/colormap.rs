//! The colour scales of pictures.

/// A colour scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[allow(missing_docs, reason = "the names say it, and help would show the comments")]
pub enum Colormap {
    Viridis,
    Magma,
    Inferno,
    Plasma,
    Cividis,
    Turbo,
    Bluered,
    #[cfg_attr(feature = "clap", value(alias = "gray"))]
    Grey,
}

impl Colormap {
    /// The red, green and blue of 256 even steps, from the least value to the greatest.
    pub fn colours(self) -> [[u8; 3]; 256] {
        std::array::from_fn(|step| {
            let (gradient, step) = match self {
                Colormap::Viridis => (colorous::VIRIDIS, step),
                Colormap::Magma => (colorous::MAGMA, step),
                Colormap::Inferno => (colorous::INFERNO, step),
                Colormap::Plasma => (colorous::PLASMA, step),
                Colormap::Cividis => (colorous::CIVIDIS, step),
                Colormap::Turbo => (colorous::TURBO, step),
                Colormap::Bluered => (colorous::RED_BLUE, 255 - step),
                Colormap::Grey => return [step as u8; 3],
            };
            gradient.eval_rational(step, 256).as_array()
        })
    }
}

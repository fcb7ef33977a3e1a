//! The shaders, compiled on first use, and how to call one.
//!
//! Group 0 of every kernel is the buffer that it writes, and each later group holds buffers that it
//! reads. So a vector binds itself once, and a step creates nothing.

use std::sync::OnceLock;

use wgpu::{BindGroup, BindGroupLayout, Buffer, ComputePass, ComputePipeline};

use super::Gpu;
use crate::backend::{Precision, layout::LANES};

const GROUPS_PER_ROW: usize = 1 << 15;
const MOST_BUFFERS: usize = 4;

/// A matrix-free kernel, after the part that they share.
macro_rules! rule {
    ($file:literal) => {
        concat!(
            include_str!("../../../shaders/rule.wgsl"),
            include_str!(concat!("../../../shaders/", $file))
        )
    };
}

#[derive(Clone, Copy)]
pub enum Kernel {
    Slices,
    LongRows,
    Product,
    Scale,
    Combine,
    Norm,
    Deck,
    Hypercube,
    Compare,
}

impl Kernel {
    const COUNT: usize = Self::Compare as usize + 1;

    /// The source, and the number of buffers in each group that it reads.
    fn definition(self) -> (&'static str, &'static [usize]) {
        match self {
            Self::Slices => (include_str!("../../../shaders/slices.wgsl"), &[1, 4]),
            Self::LongRows => (include_str!("../../../shaders/long_rows.wgsl"), &[1, 3]),
            Self::Product => (include_str!("../../../shaders/product.wgsl"), &[1, 1]),
            Self::Scale => (include_str!("../../../shaders/scale.wgsl"), &[]),
            Self::Combine => (include_str!("../../../shaders/combine.wgsl"), &[1]),
            Self::Norm => (include_str!("../../../shaders/norm.wgsl"), &[1]),
            Self::Deck => (rule!("deck.wgsl"), &[4, 3]),
            Self::Hypercube => (rule!("hypercube.wgsl"), &[4, 1]),
            Self::Compare => (include_str!("../../../shaders/compare.wgsl"), &[1, 1]),
        }
    }
}

pub struct Kernels {
    writing: BindGroupLayout,
    /// For one buffer, for two, and so on.
    reading: [BindGroupLayout; MOST_BUFFERS],
    /// By precision.
    pipelines: [[OnceLock<ComputePipeline>; Kernel::COUNT]; 2],
}

impl Kernels {
    pub fn new(device: &wgpu::Device) -> Self {
        let layout = |buffers: usize, read_only: bool| {
            let entry = |binding| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty: wgpu::BufferBindingType::Storage { read_only },
                    has_dynamic_offset: false,
                    min_binding_size: None,
                },
                count: None,
            };
            let entries: &Vec<_> = &(0..buffers as u32).map(entry).collect();
            device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
        };
        Self {
            writing: layout(1, false),
            reading: std::array::from_fn(|index| layout(index + 1, true)),
            pipelines: Default::default(),
        }
    }
}

impl Gpu {
    pub fn bind_for_writing(self, buffer: &Buffer) -> BindGroup {
        self.bind(&self.context.kernels.writing, &[buffer])
    }

    pub fn bind_for_reading(self, buffers: &[&Buffer]) -> BindGroup {
        self.bind(&self.context.kernels.reading[buffers.len() - 1], buffers)
    }

    fn bind(self, layout: &BindGroupLayout, buffers: &[&Buffer]) -> BindGroup {
        let entries = buffers.iter().zip(0..).map(|(buffer, binding)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let entries: &Vec<_> = &entries.collect();
        self.context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries,
        })
    }

    pub fn dispatch(
        self,
        pass: &mut ComputePass,
        kernel: Kernel,
        bindings: &[&BindGroup],
        immediates: &[u8],
        workgroups: usize,
    ) {
        let pipeline = &self.context.kernels.pipelines[self.precision as usize][kernel as usize];
        pass.set_pipeline(pipeline.get_or_init(|| self.compile(kernel, immediates.len())));
        for (index, &binding) in (0..).zip(bindings) {
            pass.set_bind_group(index, binding, &[]);
        }
        if !immediates.is_empty() {
            pass.set_immediates(0, immediates);
        }
        let rows = workgroups.div_ceil(GROUPS_PER_ROW);
        pass.dispatch_workgroups(workgroups.min(GROUPS_PER_ROW) as u32, rows as u32, 1);
    }

    fn compile(self, kernel: Kernel, immediate_bytes: usize) -> ComputePipeline {
        let (device, kernels) = (&self.context.device, &self.context.kernels);
        let (body, groups) = kernel.definition();
        let real = match self.precision {
            Precision::F32 => "alias Real = f32;",
            Precision::F64 => "enable wgpu_f64; alias Real = f64;",
        };
        let common = include_str!("../../../shaders/common.wgsl");
        let source = format!(
            "{real} const LANES = {LANES}u; const GROUPS_PER_ROW = {GROUPS_PER_ROW}u;\n{common}{body}"
        );
        let source = wgpu::ShaderSource::Wgsl(source.into());
        // SAFETY: the layouts hold only indices in range, and every loop counts up to a bound.
        let module = &unsafe {
            let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
            device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked())
        };
        let reading = groups.iter().map(|&buffers| &kernels.reading[buffers - 1]);
        let layouts: Vec<_> = [&kernels.writing].into_iter().chain(reading).map(Some).collect();
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &layouts,
            immediate_size: immediate_bytes as u32,
        });
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout),
            module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    }
}

/**
 * A graph runs on one backend, with no fallback to the CPU. These tests check that the GPU backends support every
 * operation that training uses, and that a graph with an unsupported operation fails with a clear error.
 *
 * Vulkan is asked directly. CUDA and Metal cannot run here, but their `supports_op` functions can: they are compiled
 * from the llama.cpp source that node-llama-cpp ships.
 */
import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import koffi from 'koffi'
import { describe, expect, test, vi } from 'vitest'
import { pictureFromFile } from '../../src-main/formats/picture-file'
import { encodePictures } from '../../src-main/models/vision/encode-pictures'
import { Classifier } from '../../src-main/classification/classifier'
import { labelTree } from '../../src-main/classification/label-tree'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { openForecaster, syntheticFrames } from '../../src-main/forecast/jobs/open'
import { ForecastLearner } from '../../src-main/forecast/learner'
import { installedPath } from '../../src-main/formats/installation'
import { GgmlType } from '../../src-main/formats/ggml-types'
import { readGguf } from '../../src-main/formats/gguf'
import { Lora } from '../../src-main/models/adapters/lora'
import { writeMerged } from '../../src-main/models/adapters/merge'
import { quantize } from '../../src-main/models/convert/quantize'
import { trainableArchitectures } from '../../src-main/models/families/registry'
import { FullWeights } from '../../src-main/models/full-weights'
import { LanguageModel } from '../../src-main/models/language-model'
import { Device } from '../../src-main/tensor/device'
import { ggml, type Pointer } from '../../src-main/tensor/ggml/functions'
import { loadLibraries } from '../../src-main/tensor/ggml/libraries'
import { Graph } from '../../src-main/tensor/graph'
import type { Tensor } from '../../src-main/tensor/tensor'
import { Policy } from '../../src-main/training/policy'
import { withTopTokens } from '../../src-main/training/teacher/top-tokens'
import { temporaryFolder } from '../support/app'
import { gpuPaths, portablePath, randomAdapter, randomExamples, training } from '../support/engine'
import { range } from '../support/grids'
import { randomLabels } from '../support/labels'
import { tinyModel } from '../support/models'
import { TINY_VISION_MODELS, tinyVision, visionFixture } from '../support/vision'
import { requirePrograms } from './support'

/** For each backend by name, a function that says whether it supports a node. */
type SupportChecks = Record<string, (node: Pointer) => boolean>

const gpus = gpuPaths()

/** Stubs for what the two `supports_op` functions need from their backends. They describe one recent GPU. */
const STUBS = `
#include <cstring>
#include "ggml-backend-impl.h"
#include "ggml-impl.h"
#define QK_K 256
#define OP_LIGHTNING_INDEXER_DK 0
#define OP_LIGHTNING_INDEXER_NH 0
#define ggml_backend_buft_is_cuda(...) false
#define ggml_cuda_flash_attn_ext_supported(...) false
#define ggml_cuda_lightning_indexer_supported(...) false
#define ggml_metal_op_mul_mat_use_mm(...) false
#define ggml_metal_op_mul_mat_id_use_mm(...) false
struct ggml_backend_cuda_device_context { int device; };
typedef ggml_backend_cuda_device_context ggml_backend_cuda_buffer_type_context;
struct metal { struct { bool has_simdgroup_mm = true, has_simdgroup_reduction = true, has_bfloat = true; } props; };
typedef metal *ggml_metal_device_t;
`
const ENTRY_POINTS = `
extern "C" bool on_cuda(const ggml_tensor *node) { ggml_backend_device device{}; return ggml_backend_cuda_device_supports_op(&device, node); }
extern "C" bool on_metal(const ggml_tensor *node) { metal device; return ggml_metal_device_supports_op(&device, node); }
`

const [CUDA, METAL] = ['ggml-cuda/ggml-cuda.cu', 'ggml-metal/ggml-metal-device.m']

/** Compiles the `supports_op` functions of CUDA and Metal, in `folder`. */
function compileSupportChecks(folder: string): SupportChecks {
  const git = (...args: string[]) => execFileSync('git', args, { cwd: folder, stdio: 'ignore' })
  git('clone', '--no-checkout', installedPath('node_modules/node-llama-cpp/llama/gitRelease.bundle'), '.')
  git('checkout', 'HEAD', '--', 'ggml/include', ':(glob)ggml/src/*.h', `ggml/src/${CUDA}`, `ggml/src/${METAL}`)
  const root = join(folder, 'ggml')
  const extract = (file: string, name: string) =>
    new RegExp(`^(static )?bool ${name}\\([^;{]*\\{$[^]*?^\\}`, 'm').exec(
      readFileSync(join(root, 'src', file), 'utf8'),
    )![0]
  const functions = [
    extract(CUDA, 'ggml_backend_cuda_device_supports_op'),
    ...['ggml_metal_supports_mul_mat_op', 'ggml_metal_device_supports_op'].map((name) => extract(METAL, name)),
  ]
  const [source, library] = [join(folder, 'supports.cpp'), join(folder, 'supports.so')]
  writeFileSync(source, [STUBS, ...functions, ENTRY_POINTS].join('\n'))
  const base = installedPath('node_modules/@node-llama-cpp/linux-x64/bins/linux-x64/libggml-base.so')
  execFileSync('c++', [
    '-shared',
    '-fPIC',
    '-I',
    join(root, 'include'),
    '-I',
    join(root, 'src'),
    source,
    base,
    '-o',
    library,
  ])
  const loaded = koffi.load(library)
  return { cuda: loaded.func('bool on_cuda(void *)'), metal: loaded.func('bool on_metal(void *)') }
}

/**
 * Trains every architecture, with LoRA and in full, and chooses a label with each. Then trains a forecaster. The
 * portable path builds the graphs of a GPU.
 */
async function trainEveryModel(): Promise<void> {
  for (const architecture of trainableArchitectures) {
    for (const quant of ['q4_0', 'f16'] as const) {
      using model = await LanguageModel.load(await tinyModel(quant, architecture), portablePath.options)
      const tuning = quant === 'f16' ? await FullWeights.of(model) : new Lora(model, randomAdapter(model))
      using run = training(model, tuning, randomExamples(24, model.spec.vocabulary), { batch_size: 24 })
      await run.steps().next()
      using classifier = new Classifier(model, tuning)
      await classifier.classify([3, 4, 5], labelTree(randomLabels(4, 3)))
    }
  }
  const card = {
    settings: { width: 6, modes: 5, layers: 2, local_branch: true, input_steps: 2 },
    grid: {
      channels: [{}, {}],
      height: { values: range(7), periodic: false },
      width: { values: range(10), periodic: true },
    },
    statistics: { mean: [0, 0], deviation: [1, 1] },
  } as never
  using forecaster = await openForecaster({ device: 'cpu', kernels: 'portable', threads: 1 }, card)
  using learner = new ForecastLearner(
    forecaster,
    syntheticFrames(card),
    parseRecipe({ method: 'forecast', data: '-', rollout_steps: 2 }),
  )
  await learner.accumulate([0, 1])
}

/** Has a model read some examples as a teacher, and then trains it on them. */
async function distil(): Promise<void> {
  using model = await LanguageModel.load(await tinyModel('q4_0'), portablePath.options)
  const { vocabulary } = model.spec
  const examples = await withTopTokens(new Policy(model), randomExamples(4, vocabulary), { vocabulary })
  using run = training(model, new Lora(model, randomAdapter(model)), examples, { method: 'distill', teacher: 'model' })
  await run.steps().next()
}

async function encodeWithEveryFamily(): Promise<void> {
  using device = new Device(portablePath.options)
  const picture = await pictureFromFile(visionFixture('wide.png'))
  for (const name of TINY_VISION_MODELS) await encodePictures([picture], (await tinyVision(name)).vision, device)
}

/** Trains and merges gpt-oss with experts in MXFP4. As in the real model, their rows are not a multiple of 256 long. */
async function trainMxfp4(folder: string): Promise<void> {
  const [source, path] = [await tinyModel('f32', 'gpt-oss'), join(folder, 'mxfp4.gguf')]
  const experts = [...(await readGguf(source)).tensors.keys()].filter((name) => name.endsWith('_exps.weight'))
  const types = experts.map((name) => ({ name, type: GgmlType.MXFP4 }))
  await quantize(source, path, { quant: 'q8_0', threads: 1, types })
  using model = await LanguageModel.load(path, portablePath.options)
  using run = training(model, new Lora(model, randomAdapter(model)), randomExamples(2, model.spec.vocabulary))
  await run.steps().next()
  await writeMerged(join(folder, 'merged.gguf'), model, randomAdapter(model))
}

/** Returns the operations that `work` computes, and each that a backend does not support, as "backend OPERATION". */
async function operationsOf(checks: SupportChecks, work: () => Promise<unknown>) {
  const { addNode, operationName } = ggml()
  const [seen, unsupported] = [new Set<string>(), new Set<string>()]
  using _spy = vi.spyOn(ggml(), 'addNode').mockImplementation((graph, node) => {
    const operation = operationName(node)
    seen.add(operation)
    for (const [backend, supports] of Object.entries(checks))
      if (!supports(node)) unsupported.add(`${backend} ${operation}`)
    addNode(graph, node)
  })
  await work()
  return { seen: [...seen], unsupported: [...unsupported] }
}

const VALUES = Float32Array.of(1, 2, 3)
/** A C function that ignores its arguments and changes nothing, and so can stand in for a kernel. */
const NO_OP = koffi.address(loadLibraries('cpu').base.symbol('ggml_tensor_overhead'))

/** Adds a custom operation, which is how our CPU kernels enter a graph. No GPU backend supports one. */
const customOperation = (graph: Graph, input: Tensor) => graph.kernel(NO_OP, input.shape, [input])

test.runIf(process.platform === 'linux' && process.arch === 'x64')(
  'the GPU backends support every operation of every model',
  async (context) => {
    requirePrograms(context, 'git', 'c++')
    using folder = temporaryFolder()
    using gpu = gpus[0] && new Device(gpus[0].options)
    const checks = compileSupportChecks(folder.path)
    if (gpu) checks[gpu.found.kind] = (node) => ggml().supports(gpu.native.backend, node)

    // The control: the same check reports an unsupported operation, for every backend.
    using cpu = new Device(portablePath.options)
    using graph = new Graph(cpu)
    const control = await operationsOf(checks, () => graph.evaluate(customOperation(graph, graph.input(VALUES))))
    expect(control.unsupported).toEqual(Object.keys(checks).map((backend) => `${backend} CUSTOM`))

    const { seen, unsupported } = await operationsOf(checks, trainEveryModel)
    expect(seen).toEqual(
      expect.arrayContaining(['MUL_MAT', 'GET_ROWS', 'SET_ROWS', 'ROPE', 'CPY', 'GELU_ERF', 'OPT_STEP_ADAMW']),
    )
    expect(unsupported).toEqual([])
    expect(await operationsOf(checks, encodeWithEveryFamily)).toEqual({
      seen: expect.arrayContaining(['SOFT_MAX']),
      unsupported: [],
    })
    expect(await operationsOf(checks, distil)).toEqual({ seen: expect.arrayContaining(['TOP_K']), unsupported: [] })
    expect((await operationsOf(checks, () => trainMxfp4(folder.path))).unsupported).toEqual([])
  },
)

describe.each(gpus)('on $name', ({ options }) => {
  test('a graph with an unsupported operation is refused before any of it is computed', async () => {
    using device = new Device(options)
    using compute = vi.spyOn(ggml().compute, 'async')
    using refused = new Graph(device)
    const squares = refused.square(refused.input(VALUES))
    // The pause would let the first part run, if support were checked only as each part came up.
    refused.observe(squares, () => {})
    await expect(refused.evaluate(customOperation(refused, squares))).rejects.toMatchObject({
      code: 'device_unavailable',
      message: expect.stringContaining('cannot compute an operation that this model needs (CUSTOM)'),
      hint: 'Set the device to cpu.',
    })
    expect(compute).not.toHaveBeenCalled()

    // The control: a graph without that operation is computed, and the spy sees it.
    using accepted = new Graph(device)
    expect(await accepted.evaluate(accepted.square(accepted.input(VALUES)))).toEqual(Float32Array.of(1, 4, 9))
    expect(compute).toHaveBeenCalled()
  })
})

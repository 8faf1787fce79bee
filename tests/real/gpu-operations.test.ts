/**
 * CUDA and Metal cannot run here, but the function with which each accepts an operation can. It is compiled from the
 * source that node-llama-cpp ships, and asked about every node that the portable path computes.
 */
import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import koffi from 'koffi'
import { expect, test, vi } from 'vitest'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { madeUpFrames, openForecaster } from '../../src-main/forecast/jobs/open'
import { ForecastLearner } from '../../src-main/forecast/learner'
import { installedPath } from '../../src-main/formats/installation'
import { Lora } from '../../src-main/models/adapters/lora'
import { trainableArchitectures } from '../../src-main/models/families/registry'
import { FullWeights } from '../../src-main/models/full-weights'
import { LanguageModel } from '../../src-main/models/language-model'
import { ggml } from '../../src-main/tensor/ggml/functions'
import { Nodes } from '../../src-main/tensor/ggml/nodes'
import { temporaryFolder } from '../support/app'
import { portablePath, randomAdapter, randomExamples, training } from '../support/engine'
import { range } from '../support/grids'
import { tinyModel } from '../support/models'
import { requirePrograms } from './support'

/** What the two functions use of their backends: one device, of a recent make. */
const STAND_INS = `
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

function buildJudges(folder: string) {
  execFileSync('git', ['clone', '-q', installedPath('node_modules/node-llama-cpp/llama/gitRelease.bundle'), folder], {
    stdio: 'ignore',
  })
  const root = join(folder, 'ggml')
  const cut = (file: string, name: string) =>
    new RegExp(`^(static )?bool ${name}\\([^;{]*\\{$[^]*?^\\}`, 'm').exec(
      readFileSync(join(root, 'src', file), 'utf8'),
    )![0]
  const functions = [
    cut('ggml-cuda/ggml-cuda.cu', 'ggml_backend_cuda_device_supports_op'),
    ...['ggml_metal_supports_mul_mat_op', 'ggml_metal_device_supports_op'].map((name) =>
      cut('ggml-metal/ggml-metal-device.m', name),
    ),
  ]
  const [source, library] = [join(folder, 'judges.cpp'), join(folder, 'judges.so')]
  writeFileSync(source, [STAND_INS, ...functions, ENTRY_POINTS].join('\n'))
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

test.runIf(process.platform === 'linux' && process.arch === 'x64')(
  'CUDA and Metal accept every operation of every model',
  async (context) => {
    requirePrograms(context, 'git', 'c++')
    using folder = temporaryFolder()
    const { addNode, operationName } = ggml()
    const judges = buildJudges(folder.path)
    using nodes = new Nodes(16)
    const lacking = nodes.kernel(0n, [1], [nodes.leaf([1])]).pointer
    expect([judges.cuda(lacking), judges.metal(lacking)]).toEqual([false, false])

    const [seen, refused] = [new Set<string>(), new Set<string>()]
    using _spy = vi.spyOn(ggml(), 'addNode').mockImplementation((graph, node) => {
      seen.add(operationName(node))
      for (const [backend, accepts] of Object.entries(judges))
        if (!accepts(node)) refused.add(`${backend} ${operationName(node)}`)
      addNode(graph, node)
    })

    for (const architecture of trainableArchitectures) {
      for (const quant of ['q4_0', 'f16'] as const) {
        using model = await LanguageModel.load(await tinyModel(quant, architecture), portablePath.options)
        const tuning = quant === 'f16' ? await FullWeights.of(model) : new Lora(model, randomAdapter(model))
        using run = training(model, tuning, randomExamples(24, model.spec.vocabulary), { batch_size: 24 })
        await run.steps().next()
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
      madeUpFrames(card),
      parseRecipe({ method: 'forecast', data: '-', rollout_steps: 2 }),
    )
    await learner.accumulate([0, 1])

    expect([...seen]).toEqual(
      expect.arrayContaining(['MUL_MAT', 'GET_ROWS', 'SET_ROWS', 'ROPE', 'CPY', 'GELU_ERF', 'OPT_STEP_ADAMW']),
    )
    expect([...refused]).toEqual([])
  },
)

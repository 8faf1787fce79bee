/**
 * The test suites that need a large tool or take minutes, and so run in CI only when their sources have changed.
 *
 * .ci/passed.json holds a hash of each suite's sources as they were when it last passed. Comparing with that, and not
 * with an earlier commit, works in a shallow clone and cannot miss a change that was pushed without being tested.
 *
 *   node scripts/slow-suites.js unchanged        prints the suites that need not run, for WHETSTONE_SKIP
 *   node scripts/slow-suites.js hashes           prints the hash of each suite's sources
 *   node scripts/slow-suites.js record HASHES    records those as passed, except for the suites in WHETSTONE_SKIP
 */
import { createHash } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const projectRoot = fileURLToPath(new URL('..', import.meta.url))

/** What every run goes through, from its start to its last checkpoint. */
const sourcesOfAnyRun = [
  'api',
  'contract',
  'models',
  'runtime',
  'services/runs',
  'store',
  'tensor',
  'training',
  'workers',
].map((folder) => `src-main/${folder}`)

const sourcesOfAnyScreen = [
  'src-main/contract',
  'src-main/hosts/web',
  'src-main/services',
  'src-renderer',
  'tests/e2e/support',
]

/**
 * `files` are the test files and folders that belong wholly to a suite. Other files may hold single tests of it, which ask
 * `skippedSuites`. `sources` are the files and folders whose change makes the suite run.
 * @type {Record<string, { files: string[], sources: string[] }>}
 */
export const slowSuites = {
  agents: {
    files: [
      'tests/recovery/agents.test.ts',
      'tests/recovery/ppo.test.ts',
      'tests/recovery/reward-runs.test.ts',
      'tests/unit/services/agents.test.ts',
      'tests/unit/services/reward-runs.test.ts',
      'tests/unit/services/agent-pictures.test.ts',
      'tests/real/smol/agents.test.ts',
    ],
    sources: [
      ...sourcesOfAnyRun,
      'resources/agents',
      'src-main/environments',
      'src-main/rl',
      'src-main/sampling',
      'src-main/services/agents',
    ],
  },
  desktop: {
    files: ['tests/e2e/desktop-host.test.ts'],
    sources: [...sourcesOfAnyScreen, 'electron.vite.config.ts', 'src-main/api', 'src-main/hosts', 'src-main/runtime'],
  },
  distillation: {
    files: ['tests/recovery/distillation.test.ts', 'tests/unit/services/distillation.test.ts'],
    sources: [
      ...sourcesOfAnyRun,
      ...['datasets', 'rl', 'sampling', 'services/agents', 'tokenization'].map((folder) => `src-main/${folder}`),
    ],
  },
  families: {
    files: [
      'tests/reference/architectures.test.ts',
      'tests/reference/vision.test.ts',
      'tests/unit/sampling/families.test.ts',
    ],
    sources: [
      ...['contract', 'formats', 'models', 'sampling', 'tensor', 'tokenization', 'training'].map(
        (folder) => `src-main/${folder}`,
      ),
      'package-lock.json',
      'tests/fixtures/architectures',
      'tests/fixtures/reference',
      'tests/fixtures/vision',
    ],
  },
  forecasts: {
    files: ['tests/unit/forecast/runs.test.ts', 'tests/e2e/forecasts.test.ts'],
    sources: [...sourcesOfAnyRun, ...sourcesOfAnyScreen, 'src-main/forecast', 'src-main/formats', 'src-main/hosts/cli'],
  },
  homes: {
    files: ['tests/recovery/home.test.ts'],
    sources: ['package-lock.json', 'src-main', 'tests/fixtures/homes'],
  },
  mpi: {
    files: ['tests/real/ranks.test.ts'],
    sources: [
      'src-main/contract/protocol.ts',
      'src-main/contract/workers',
      'src-main/forecast/jobs/train.ts',
      'src-main/hosts/cli/ranks.ts',
      'src-main/rl',
      'src-main/runtime',
      'src-main/services/distributed',
      'src-main/services/runs',
      'src-main/training',
      'src-main/workers/follower.worker.ts',
    ],
  },
  neon: {
    files: ['tests/real/neon.test.ts'],
    sources: ['scripts/build-kernels.js', 'src-main/tensor/backends/cpu/kernels', 'tests/fixtures/native'],
  },
  ollama: {
    files: ['tests/real/ollama.test.ts'],
    sources: [
      'src-main/models/adapters',
      'src-main/models/ollama',
      'src-main/models/serving',
      'src-main/services/exports',
      'src-main/tokenization',
      'src-main/training/jobs/export-templates.ts',
      'tests/real/smol/quickstart.test.ts',
      'tests/real/serving.test.ts',
      'tests/support/ollama.ts',
      'tests/support/serving.ts',
    ],
  },
  pictures: {
    files: [
      'tests/e2e/pictures.test.ts',
      'tests/real/mtmd.test.ts',
      'tests/recovery/pictures.test.ts',
      'tests/unit/services/picture-exports.test.ts',
      'tests/unit/services/picture-prompts.test.ts',
    ],
    sources: [
      ...sourcesOfAnyRun,
      ...sourcesOfAnyScreen,
      ...['classification', 'datasets', 'formats', 'sampling', 'tokenization'].map((folder) => `src-main/${folder}`),
    ],
  },
  resume: {
    files: ['tests/recovery/resume.test.ts', 'tests/recovery/random-kills.test.ts'],
    sources: [...sourcesOfAnyRun, 'src-main/datasets/batches.ts', 'src-main/forecast', 'src-main/hosts/cli'],
  },
  rewards: {
    files: [
      'tests/unit/services/reward-model.test.ts',
      'tests/recovery/reward-model.test.ts',
      'tests/e2e/reward-model.test.ts',
    ],
    sources: [...sourcesOfAnyRun, ...sourcesOfAnyScreen, 'src-main/datasets/predicting', 'src-main/metrics'],
  },
  screens: {
    files: ['tests/e2e/faults'],
    sources: sourcesOfAnyScreen,
  },
  stages: {
    files: ['tests/unit/services/stages.test.ts', 'tests/e2e/stages.test.ts'],
    sources: [...sourcesOfAnyRun, ...sourcesOfAnyScreen],
  },
  vulkan: {
    files: ['tests/real/gpu-operations.test.ts'],
    sources: [
      // It pins the build of llama.cpp, and with that the GPU backends.
      'package-lock.json',
      'src-main/classification',
      'src-main/forecast',
      'src-main/models',
      'src-main/rl/worker',
      'src-main/tensor',
      'src-main/training',
      'tests/reference',
      'tests/support/engine.ts',
      'tests/unit/training/open-model.test.ts',
    ],
  },
}

/** The names in WHETSTONE_SKIP, separated by commas: suites, and `shared` for the tests that read WHETSTONE_SHARED. */
export function skippedSuites() {
  const known = [...Object.keys(slowSuites), 'shared']
  const names = (process.env.WHETSTONE_SKIP ?? '').split(',').filter(Boolean)
  const unknown = names.find((name) => !known.includes(name))
  if (unknown) throw new Error(`WHETSTONE_SKIP names "${unknown}". It can name ${known.join(', ')}.`)
  return names
}

/**
 * The files at or under a path. It throws when the path is gone, so that a renamed source cannot silently drop out.
 * @param {string} root
 * @param {string} path
 * @returns {string[]}
 */
function filesUnder(root, path) {
  if (!statSync(join(root, path)).isDirectory()) return [path]
  const names = readdirSync(join(root, path)).filter((name) => !name.startsWith('.'))
  return names.sort().flatMap((name) => filesUnder(root, `${path}/${name}`))
}

/**
 * @param {string} root
 * @param {(typeof slowSuites)[string]} suite
 */
function hashSources(root, { files, sources }) {
  const hash = createHash('sha256')
  for (const path of [...files, ...sources].flatMap((each) => filesUnder(root, each))) {
    const content = readFileSync(join(root, path))
    hash.update(`${path} ${content.length}\n`).update(content)
  }
  return hash.digest('hex')
}

const recordFile = (/** @type {string} */ root) => join(root, '.ci', 'passed.json')

/**
 * @param {string} root
 * @returns {Record<string, string>}
 */
function readRecord(root) {
  return existsSync(recordFile(root)) ? JSON.parse(readFileSync(recordFile(root), 'utf8')) : {}
}

/** The hash of each suite's sources as they are now. */
export function hashSuites(root = projectRoot, suites = slowSuites) {
  return Object.fromEntries(Object.entries(suites).map(([name, suite]) => [name, hashSources(root, suite)]))
}

export function unchangedSuites(root = projectRoot, suites = slowSuites) {
  const passed = readRecord(root)
  return Object.entries(hashSuites(root, suites)).flatMap(([name, hash]) => (passed[name] === hash ? name : []))
}

/**
 * @param {Record<string, string>} hashes Taken before the tests began, so that an edit made meanwhile is not recorded.
 */
export function recordPassed(hashes, root = projectRoot) {
  const ran = Object.entries(hashes).filter(([name]) => !skippedSuites().includes(name))
  writeFileSync(recordFile(root), `${JSON.stringify({ ...readRecord(root), ...Object.fromEntries(ran) }, null, 2)}\n`)
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [command, hashes] = process.argv.slice(2)
  if (command === 'unchanged') console.log(unchangedSuites().join(','))
  else if (command === 'hashes') console.log(JSON.stringify(hashSuites()))
  else if (command === 'record' && hashes) recordPassed(JSON.parse(hashes))
  else throw new Error('Give "unchanged", "hashes" or "record HASHES".')
}

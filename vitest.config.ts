import { availableParallelism } from 'node:os'
import { resolve } from 'node:path'
import { defineConfig } from 'vitest/config'
import { skippedSuites, slowSuites } from './scripts/slow-suites.js'

const project = (name: string, folders: string[], timeout: number, more = {}) => ({
  resolve: { alias: { '@contract': resolve(import.meta.dirname, 'src-main/contract') } },
  test: {
    name,
    include: folders.map((folder) => `tests/${folder}/*.test.ts`),
    exclude: skippedSuites().flatMap((name) => slowSuites[name]?.files ?? []),
    testTimeout: timeout,
    hookTimeout: timeout,
    // Its modules name one another without extensions, which Node cannot follow.
    server: { deps: { inline: [/@tensorflow\/tfjs-core\/dist\/(?!tf-core)/] } },
    fileParallelism: false,
    ...more,
  },
})

// Node reads extra certificates anew in each process, which can take longer than all the rest of a worker's start.
const noNetwork = { NODE_EXTRA_CA_CERTS: '' }
// ggml's threads spin while they wait, so files that share the cores take one thread each.
const sideBySide = (env = {}) => ({
  fileParallelism: true,
  maxWorkers: availableParallelism(),
  env: { WHETSTONE_THREADS: '1', ...env },
})

export default defineConfig({
  test: {
    projects: [
      project('offline', ['unit/**', 'reference', 'recovery'], 120_000, sideBySide(noNetwork)),
      project('e2e', ['e2e', 'e2e/faults'], 180_000, sideBySide(noNetwork)),
      project('real', ['real'], 1_200_000, sideBySide()),
      project('smol', ['real/smol'], 1_200_000, { ...sideBySide(), globalSetup: 'tests/real/smol/setup.ts' }),
      project('learning', ['learning'], 1_200_000, sideBySide()),
      project('release', ['release'], 1_800_000),
    ],
  },
})

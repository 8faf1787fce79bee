import { existsSync, readdirSync } from 'node:fs'
import { expect, test } from 'vitest'
import { builtInEnvironments } from '../../src-main/contract/environments'
import { metricNames } from '../../src-main/contract/metrics'
import { loadBuiltIn } from '../../src-main/environments/registry'
import { installedPath } from '../../src-main/formats/installation'
import { builtInTasks } from '../../src-main/services/agents/built-in'

// These two tables find their code by file name, so the compiler cannot say that a file or a row is missing.

test('each built-in environment has a provider and tasks, and each provider is in the table', async () => {
  for (const name of builtInEnvironments) expect(await loadBuiltIn(name), name).toBeTypeOf('function')
  const folder = installedPath('src-main/environments')
  const providers = readdirSync(folder).filter((name) => existsSync(`${folder}/${name}/provider.ts`))
  expect(providers.sort()).toEqual(builtInEnvironments.map((name) => name.replaceAll('_', '-')).sort())
  expect(builtInTasks.flatMap(({ path, held_out }) => [path, held_out]).filter((path) => !existsSync(path))).toEqual([])
})

test('each metric has a file, and each file is in the table', () => {
  const files = readdirSync(installedPath('src-main/metrics/episodes'))
  expect(files.sort()).toEqual(metricNames.map((name) => `${name}.ts`).sort())
})

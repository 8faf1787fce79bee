/** Homes that earlier releases wrote. Each must open after being moved, and each of its runs must resume. */
import { cpSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { openApp } from '../../src-main/api/app'
import { Method } from '../../src-main/contract/methods'
import { traitsOf } from '../../src-main/contract/run-kinds'
import { isActive } from '../../src-main/contract/run'
import { installedPath } from '../../src-main/formats/installation'
import { episodesOf } from '../support/agents'
import { temporaryFolder } from '../support/app'
import { eventually } from '../support/cli'

const homes = installedPath('tests', 'fixtures', 'homes')
const names = readdirSync(homes).filter((name) => !name.endsWith('.json'))
const expectedOf = (name: string) => JSON.parse(readFileSync(join(homes, `${name}.json`), 'utf8'))

test('every method has a run in some home', () => {
  expect(new Set(names.flatMap(expectedOf).map(({ name }) => name))).toEqual(new Set(Method.options))
})

describe.each(names)('the home %s', (name) => {
  const folder = temporaryFolder()
  cpSync(join(homes, name), join(folder.path, 'moved à home'), { recursive: true })
  const app = openApp({ home: join(folder.path, 'moved à home') })
  afterAll(() => app.close().then(() => folder[Symbol.dispose]()))

  test.each(expectedOf(name))(
    'resumes its $name run to the score that it would have had',
    async ({ run, name, steps, total, score }) => {
      const before = await app.call('runs.show', { run })
      expect([before.status, before.metrics.length]).toEqual(['stopped', steps])
      const played = async () => (traitsOf({ method: name }).hasEpisodes ? episodesOf(app, run) : [])
      const episodes = await played()
      expect(episodes.length > 0).toBe(traitsOf({ method: name }).hasEpisodes)

      await app.call('runs.resume', { run })
      await eventually(async () => expect(isActive((await app.call('runs.show', { run })).status)).toBe(false))
      const after = await app.call('runs.show', { run })
      expect([after.status, after.failure, after.steps, after.resumes]).toEqual(['finished', null, total, [steps]])
      expect(after.metrics.slice(0, steps)).toEqual(before.metrics)
      expect((await played()).slice(0, 2)).toEqual(episodes.slice(0, 2))
      const reached = after.after!.loss ?? after.after!.reward
      if (score === null) expect(Number.isFinite(reached)).toBe(true)
      else expect(reached).toBeCloseTo(score, 2)
    },
  )
})

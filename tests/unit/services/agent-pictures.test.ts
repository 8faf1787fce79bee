/** The uses of an agent's run that has pictures. tests/recovery/agents.test.ts kills and resumes one. */
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { PICTURE_MARK } from '../../../src-main/contract/picture'
import { pictureQuestionOf } from '../../../src-main/services/tasks/habits'
import { connect } from '../../../src-main/store/sqlite'
import { hasSeenPictures } from '../../../src-main/store/pictures'
import { cameraRecipe } from '../../support/agent-pictures'
import { episodesOf, writeLines } from '../../support/agents'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'
import { writePicture } from '../../support/vision'

const { app, recipe, start, train, show } = await openRuns()
const camera = { ...recipe, ...(await cameraRecipe(app.folder)), max_steps: 2 }

test('an estimate counts the encoder, a trial shows pictures, and a model that reads only text is refused', async () => {
  const estimate = await app.call('runs.estimate', { recipe: camera })
  expect(estimate.encoding_seconds).toBeGreaterThan(0)
  const { episodes } = await app.call('episodes.try', { recipe: camera, place: 0 })
  expect(episodes.map(({ turns }) => turns.flatMap(({ pictures }) => pictures!).length)).toEqual([3, 3, 3, 3])
  await expect(start({ ...camera, model: await tinyModel() })).rejects.toMatchObject({ code: 'no_mmproj' })
})

test('agent_dpo trains with hints, and its saved episodes and its export keep the pictures', async () => {
  const { run, status, failure } = await train({ ...camera, method: 'agent_dpo', round_tasks: 2, hint_share: 0.5 })
  expect([status, failure]).toEqual(['finished', null])
  expect((await episodesOf(app, run)).filter(({ status }) => status !== 'finished')).toEqual([])
  const { groups } = await app.call('episodes.groups', { run, held_out: false, skip: 0, count: 1 })
  expect(groups).toMatchObject([{ prompt: 'Say', pictures: [{ height: 30 }] }])

  expect(await pictureQuestionOf(app.context, await show(run))).toBe(`${PICTURE_MARK}Say`)

  for (const method of ['sft', 'dpo'] as const) {
    const { path, rows } = await app.call('episodes.save', { run, method, out: join(app.folder, `${method}.jsonl`) })
    const { data } = await train({ model: camera.model, method, data: path, eval_fraction: 0, max_steps: 1 })
    expect(data).toMatchObject({ train_rows: rows, pictures: expect.any(Number) })
  }

  rmSync(join(app.home.pictures, 'features'), { recursive: true })
  await app.call('exports.create', { run, format: 'gguf-lora', out: join(app.folder, 'adapter.gguf') })
})

test("a run needs its mmproj though only its environment's own messages have pictures", async () => {
  const shown = [{ role: 'user', content: 'Say', pictures: [(await writePicture(join(app.folder, 'own.png'))).path] }]
  const tasks = [{ opening: shown, result: { done: true } }, { result: { messages: shown } }]
  for (const columns of tasks) {
    const data = writeLines(app.folder, [{ prompt: 'Say', ...columns }])
    const { run, failure } = await train({ ...camera, data, eval_fraction: 0, max_turns: 2, max_steps: 1 })
    const db = connect(app.home.database, 1000)
    expect([failure, hasSeenPictures(db, run)]).toEqual([null, true])
    db.close()
  }
})

/**
 * From a folder of pictures to a chat about a new one. WHETSTONE_JOURNEY_VISION_MODEL, WHETSTONE_JOURNEY_PICTURES and
 * WHETSTONE_JOURNEY_PICTURE name a model, a folder by class and one more picture, in place of the tiny ones.
 */
import { basename, join, resolve } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { PICTURE_MARK } from '../../src-main/contract/picture'
import { percent } from '../../src-main/contract/score-text'
import { eventually } from '../support/cli'
import { tinyVision, writePicture } from '../support/vision'
import { checkScreen, dropFiles, shows } from './support/browser'
import { drawn, writeClasses } from './support/pictures'
import { serveAndOpen } from './support/served'

const {
  WHETSTONE_JOURNEY_VISION_MODEL: ownModel,
  WHETSTONE_JOURNEY_PICTURES: ownFolder,
  WHETSTONE_JOURNEY_PICTURE: ownPicture,
} = process.env
/** A real model needs many minutes. Without one, the usual limits hold. */
const timeout = ownModel ? 3_600_000 : undefined

test(
  'a dropped folder is trained on, its wrong pictures are shown, and a new one is chatted about',
  { timeout },
  async () => {
    if (ownModel) vi.stubEnv('WHETSTONE_THREADS', undefined)
    onTestFinished(() => void vi.unstubAllEnvs())
    const { app, page, button, field, tab, main, dialog, status, errors } = await serveAndOpen()
    const folder = resolve(ownFolder ?? (await writeClasses(app.folder, 20)))
    const unseen = resolve(ownPicture ?? (await writePicture(join(app.folder, 'new.png'))).path)
    await app.call('models.add', { source: ownModel ?? (await tinyVision()).model })

    await button('Choose a folder…').waitFor()
    await dropFiles(page, folder)
    await drawn(main.locator('.example').first())
    await checkScreen(page, 'pictures-data')
    await button('Continue').click()
    await page.getByRole('radio', { name: /Reads pictures/ }).check()
    await button('Continue').click()
    await field('Picture size').waitFor()
    await button('Start training').click()
    await status.filter({ hasText: /Finished|Failed/ }).waitFor({ timeout })

    const { run } = (await app.call('runs.list', {})).runs[0]!
    const results = (await app.call('results.show', { run })).results!
    const sentence = await shows(main.locator('.sentence'), `It gets ${percent(results.after.metrics.accuracy!)} of`)
    if (ownModel) console.log([sentence, ...results.notes].join('\n'))
    // A real model may get every picture right.
    if (!ownModel || results.wrong_rows > 0) {
      const wrong = main.locator('.wrong-row').first()
      const { pictures, answer } = results.wrong[0]!
      const name = await drawn(wrong)
      expect(pictures![0]!.path).toContain(join(answer, basename(name)))
      await checkScreen(page, 'pictures-wrong')
      await wrong.getByRole('button', { name: /^Enlarge/ }).press('Enter')
      expect(await drawn(dialog)).toBe(name)
      await checkScreen(page, 'pictures-enlarged')
      await page.keyboard.press('Escape')
    }

    await tab('Chat').click()
    await button('Add a picture').waitFor()
    await dropFiles(page, unseen)
    await button(`Remove ${basename(unseen)}`).waitFor()
    await page.reload()
    expect(await drawn(main.locator('.composer'))).toBe(basename(unseen))
    await checkScreen(page, 'pictures-draft')
    await button('Send').click()
    await drawn(main.locator('.bubble'))
    const reply = main.locator('.reply[aria-busy=false]')
    await reply.waitFor({ timeout })
    if (ownModel) console.log(`${unseen}: ${await reply.locator('p').first().innerText()}`)
    await checkScreen(page, 'pictures-chat')
    await eventually(async () => expect(await main.locator('.composer img').count()).toBe(0))
    expect(await main.innerText()).not.toContain(PICTURE_MARK)
    expect([await page.getByRole('alert').allInnerTexts(), errors]).toEqual([[], []])
  },
)

/** The other ways in which pictures reach the app, and what it shows when that goes wrong. */
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Locator, Page } from 'playwright-core'
import { expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../support/cli'
import { tinyModel } from '../../support/models'
import { tinyVision, writePicture } from '../../support/vision'
import { checkScreen, dropFiles, shows } from '../support/browser'
import { layoutFaults } from '../support/layout'
import { drawn, writeClasses } from '../support/pictures'
import { otherServer, serveAndOpen } from '../support/served'

async function choose(page: Page, button: Locator, path: string): Promise<void> {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), button.press('Enter')])
  await chooser.setFiles(path)
}

test('an upload can be cancelled, goes on after a reload, and outlasts the host', async () => {
  const { app, host, page, button, main, errors } = await serveAndOpen()
  const folder = await writeClasses(app.folder, 3)
  writeFileSync(join(folder, '.DS_Store'), '')
  let [isHeld, sent] = [true, [] as string[]]
  await page.route(/api\/uploads/, (route) => {
    const name = new URL(route.request().url()).searchParams.get('name')!
    if (isHeld && name === 'photos/teal/1.png') return
    sent.push(name)
    return route.continue()
  })
  const arrived = () => readdirSync(app.home.uploads, { recursive: true }).filter((name) => /\.png$/.test(String(name)))
  const uploadAllButOne = async () => {
    await choose(page, button('Choose a folder…'), folder)
    await eventually(() => expect(arrived()).toHaveLength(5))
    await shows(main, /Uploading photos[^]* of /)
  }

  await uploadAllButOne()
  await checkScreen(page, 'pictures-uploading')
  await button('Cancel').click()
  await eventually(() => expect(readdirSync(app.home.uploads)).toEqual([]))

  await uploadAllButOne()
  await page.reload()
  await shows(main, 'The upload of photos has not finished')
  await checkScreen(page, 'pictures-interrupted')
  ;[isHeld, sent] = [false, []]
  await dropFiles(page, folder)
  await shows(main, '6 examples · 6 pictures')
  expect([sent, errors]).toEqual([['photos/teal/1.png'], []])

  await host.close()
  const { path } = (await app.call('datasets.list', {})).datasets[0]!
  expect([arrived(), (await app.call('datasets.inspect', { path })).usable]).toEqual([[], 6])
})

test('a sheet comes with its pictures, and a model that reads only text is turned down', async () => {
  const { app, page, button, field, main, errors } = await serveAndOpen()
  const folder = await writeClasses(app.folder, 2)
  const rows = ['teal', 'orange'].flatMap((label) => [0, 1].map((index) => `photos/${label}/${index}.png,${label}`))
  writeFileSync(join(app.folder, 'sheet.csv'), ['image,answer', ...rows].join('\n'))
  await app.call('models.add', { source: await tinyModel() })

  await button('Choose a file…').waitFor()
  await dropFiles(page, join(app.folder, 'sheet.csv'), folder)
  await shows(main, /sheet\.csv[^]*4 examples · 4 pictures/)
  await button('Columns').click()
  expect(await field('Picture').locator(':checked').innerText()).toBe('image')
  await checkScreen(page, 'pictures-columns')
  await button('Use these columns').click()
  await drawn(main.locator('.example').first())

  await button('Continue').click()
  await page
    .getByRole('radiogroup', { name: /only text/ })
    .getByRole('radio')
    .check()
  await shows(main, 'reads only text, so it cannot see pictures')
  expect(await button('Continue').isDisabled()).toBe(true)
  await main.evaluate((element) => element.scrollTo(0, 0))
  await checkScreen(page, 'pictures-models')

  const { model, mmproj } = await tinyVision()
  await dropFiles(page, mmproj, model)
  await page.getByRole('radio', { name: /Reads pictures/, checked: true }).waitFor()
  const { models } = await app.call('models.list', {})
  expect(models.flatMap(({ mmproj }) => (mmproj ? dirname(mmproj.path) : []))).toEqual([app.home.models])
  await button('Continue').click()
  await shows(main, 'looking at the pictures')
  await checkScreen(page, 'pictures-settings')
  expect(errors).toEqual([])
})

test('pictures at an address are fetched only after a yes', async () => {
  const { app, page, button, main, alert } = await serveAndOpen()
  const { path } = await writePicture(join(app.folder, 'served.png'))
  const { origin, requests } = await otherServer({ body: readFileSync(path) })
  writeFileSync(join(app.folder, 'web.csv'), `image,answer\n${origin}/1.png,yes\n${origin}/2.png,no\n`)
  await button('Choose a file…').waitFor()
  await dropFiles(page, join(app.folder, 'web.csv'))
  await shows(main, `2 pictures are on the web, at ${new URL(origin).host}`)
  await page.reload()
  await button(/^Yes, fetch/).waitFor()
  await checkScreen(page, 'pictures-consent')
  expect([requests, await alert.count()]).toEqual([[], 0])
  await button(/^Yes, fetch/).click()
  await drawn(main.locator('.example').first())
  expect(requests.sort()).toEqual(['/1.png', '/2.png'])
})

test('Compare takes a pasted picture, Use takes a folder, and a picture that is gone is marked', async () => {
  const { app, page, button, field, link, main, alert, dialog, errors } = await serveAndOpen()
  const data = await writeClasses(app.folder, 5)
  const { id: model } = await app.call('models.add', { source: (await tinyVision()).model })
  const { run } = await app.call('runs.start', {
    recipe: { model, data, max_steps: 1, eval_fraction: 0.5, sample_replies: 1 },
  })
  onTestFinished(() => void expect(errors).toEqual([]))
  const visit = (fragment: string) => page.goto(page.url().replace(/#.*|$/, fragment))
  await eventually(async () => expect((await app.call('runs.show', { run })).status).toBe('finished'))

  await visit(`#/runs/${run}/training`)
  await drawn(main.locator('.example').first())
  await checkScreen(page, 'pictures-samples')

  await visit(`#/runs/${run}/use`)
  await choose(page, button('Choose a folder…'), data)
  await link('Download').waitFor()
  await drawn(main.locator('.predicted-rows'))
  await checkScreen(page, 'pictures-predicted')

  await visit('#/compare')
  const { path } = await writePicture(join(app.folder, 'copied.png'))
  writeFileSync(join(app.folder, 'broken.png'), 'not a picture')
  await choose(page, button('Add a picture'), join(app.folder, 'broken.png'))
  await shows(alert, 'broken.png')
  await choose(page, button('Add a picture'), path)
  await button('Remove copied.png').click()
  await page.evaluate(`{
    const clipboardData = new DataTransfer()
    clipboardData.items.add(new File([Uint8Array.of(${readFileSync(path).join()})], 'image.png'))
    document.activeElement.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }))
  }`)
  await button('Remove image.png').waitFor()
  await field('Message').fill('What is this?')
  await button('Send').click()
  expect(await drawn(main.locator('.bubble'))).toBe('image.png')
  expect(await main.locator('.bubble img').count()).toBe(1)
  await checkScreen(page, 'pictures-compare')
  await page.setViewportSize({ width: 420, height: 700 })
  expect(await layoutFaults(page)).toEqual([])
  await page.setViewportSize({ width: 1240, height: 840 })

  rmSync(join(app.home.pictures, 'files'), { recursive: true })
  await page.reload()
  await main.locator('.bubble').scrollIntoViewIfNeeded()
  await button('Picture missing: image.png').click()
  await shows(dialog, /^image\.png[^]*moved or deleted/)
  await checkScreen(page, 'pictures-missing')
})

import { copyFileSync, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openTestApp } from '../../support/app'
import { tinyModel } from '../../support/models'

test('an export is deleted with its companions alone, and never while it is a model', async () => {
  await using app = openTestApp()
  const { exports, database } = app.home
  mkdirSync(join(exports, 'ollama'), { recursive: true })
  for (const name of ['a.gguf', 'a.gguf.md', 'a.gguf.jinja', 'a.gguf.old', 'notes.md', '.busy.partial'])
    writeFileSync(join(exports, name), 'four')
  copyFileSync(await tinyModel(), join(exports, 'ollama', 'model.gguf'))
  const model = await app.call('models.add', { source: join(exports, 'ollama', 'model.gguf') })
  const listed = (await app.call('settings.exports', {})).exports
  expect(Object.fromEntries(listed.map(({ name, bytes }) => [name, bytes]))).toEqual({
    'a.gguf': 12,
    'a.gguf.old': 4,
    'notes.md': 4,
    ollama: model.bytes,
  })

  const remove = (name: string) => app.call('settings.removeExport', { name })
  await expect(remove('ollama')).rejects.toMatchObject({ code: 'in_use' })
  for (const name of ['', '.', '../whetstone.db'])
    await expect(remove(name)).rejects.toMatchObject({ code: 'not_found' })
  await remove('a.gguf')
  expect(readdirSync(exports).sort()).toEqual(['.busy.partial', 'a.gguf.old', 'notes.md', 'ollama'])
  expect(existsSync(database)).toBe(true)
})

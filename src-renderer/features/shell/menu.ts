/** Handles the commands that the desktop app's menu and notifications send to the page. */
import { onCommand } from '../../api/connection'
import { choosePath, fileName } from '../../api/files'
import { links, navigate } from '../../api/route'
import { importPath } from '../wizard/import-data'

async function openData(): Promise<void> {
  const path = await choosePath('data')
  if (!path) return
  navigate(links.wizard)
  importPath({ name: fileName(path), path })
}

onCommand((command) => {
  if (command === 'open') void openData()
  else navigate(typeof command === 'string' ? links[command] : links.run(command.run))
})

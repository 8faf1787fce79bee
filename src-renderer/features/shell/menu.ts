/** What the desktop's menu and notices ask of the page. */
import { onCommand } from '../../api/connection'
import { choosePath, fileName } from '../../api/files'
import { links, navigate } from '../../api/route'
import { takePath } from '../wizard/intake'

async function openData(): Promise<void> {
  const path = await choosePath('data')
  if (!path) return
  navigate(links.wizard)
  takePath({ name: fileName(path), path })
}

onCommand((command) => {
  if (command === 'open') void openData()
  else navigate(typeof command === 'string' ? links[command] : links.run(command.run))
})

import { Menu, type MenuItemConstructorOptions as Item } from 'electron'
import type { MenuCommand } from '../../contract/hosts'

export function setMenu({ command, quit }: { command: (name: MenuCommand) => void; quit: () => void }): void {
  const isMac = process.platform === 'darwin'
  const item = (label: string, key: string, name: MenuCommand): Item => ({
    label,
    accelerator: `CmdOrCtrl+${key}`,
    click: () => command(name),
  })
  const line: Item = { type: 'separator' }
  const settings = item('Settings', ',', 'settings')
  // Not the role, which would quit without a question.
  const leave: Item = { label: 'Quit Whetstone', accelerator: 'CmdOrCtrl+Q', click: quit }
  const hiding: Item[] = [{ role: 'services' }, line, { role: 'hide' }, { role: 'hideOthers' }, { role: 'unhide' }]
  const own: Item = { label: 'Whetstone', submenu: [{ role: 'about' }, line, settings, line, ...hiding, line, leave] }

  const menus: Item[] = [
    {
      label: '&File',
      submenu: [
        item('New fine-tune', 'N', 'wizard'),
        item('Open data…', 'O', 'open'),
        line,
        ...(isMac ? [{ role: 'close' } as const] : [settings, line, leave]),
      ],
    },
    { role: 'editMenu' },
    {
      label: '&View',
      submenu: [
        ...[item('Runs', '1', 'runs'), item('Compare', '2', 'compare'), item('Models', '3', 'models'), line],
        ...(['reload', 'resetZoom', 'zoomIn', 'zoomOut', 'togglefullscreen'] as const).map((role) => ({ role })),
      ],
    },
    { role: 'windowMenu' },
  ]
  Menu.setApplicationMenu(Menu.buildFromTemplate(isMac ? [own, ...menus] : menus))
}

import { Menu, type MenuItemConstructorOptions as Item } from 'electron'
import type { MenuCommand } from '../../contract/hosts'

export function setMenu({ command, quit }: { command: (name: MenuCommand) => void; quit: () => void }): void {
  const isMac = process.platform === 'darwin'
  const item = (label: string, key: string, name: MenuCommand): Item => ({
    label,
    accelerator: `CmdOrCtrl+${key}`,
    click: () => command(name),
  })
  const separator: Item = { type: 'separator' }
  const settings = item('Settings', ',', 'settings')
  // Electron's built-in `quit` role is not used, because it would quit without asking for confirmation.
  const quitItem: Item = { label: 'Quit Whetstone', accelerator: 'CmdOrCtrl+Q', click: quit }
  const hideItems: Item[] = [
    { role: 'services' },
    separator,
    { role: 'hide' },
    { role: 'hideOthers' },
    { role: 'unhide' },
  ]
  const appMenu: Item = {
    label: 'Whetstone',
    submenu: [{ role: 'about' }, separator, settings, separator, ...hideItems, separator, quitItem],
  }

  const menus: Item[] = [
    {
      label: '&File',
      submenu: [
        item('New fine-tune', 'N', 'wizard'),
        item('Open data…', 'O', 'open'),
        separator,
        ...(isMac ? [{ role: 'close' } as const] : [settings, separator, quitItem]),
      ],
    },
    { role: 'editMenu' },
    {
      label: '&View',
      submenu: [
        ...[item('Runs', '1', 'runs'), item('Compare', '2', 'compare'), item('Models', '3', 'models'), separator],
        ...(['reload', 'resetZoom', 'zoomIn', 'zoomOut', 'togglefullscreen'] as const).map((role) => ({ role })),
      ],
    },
    { role: 'windowMenu' },
  ]
  Menu.setApplicationMenu(Menu.buildFromTemplate(isMac ? [appMenu, ...menus] : menus))
}

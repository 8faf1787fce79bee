import type { Page } from 'playwright-core'

/** Locators that find elements as a user or a screen reader would: by role and accessible name. */
export function screenOf(page: Page) {
  const named = (role: Parameters<Page['getByRole']>[0]) => (name: string | RegExp) =>
    page.getByRole(role, { name, exact: true })
  return {
    button: named('button'),
    link: named('link'),
    tab: named('tab'),
    heading: named('heading'),
    field: (label: string) => page.getByLabel(label, { exact: true }),
    /** The number under a label such as "Steps". */
    figure: (label: string) =>
      page.locator('.figure', { has: page.getByText(label, { exact: true }) }).locator('.value'),
    main: page.getByRole('main'),
    alert: page.getByRole('alert'),
    dialog: page.getByRole('dialog'),
    status: page.locator('header .status'),
  }
}

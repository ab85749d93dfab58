// Drives the settings form of dsh's Plugins page in Chromium, and prints what the page showed as JSON.
// Usage: node dsh_page.js CHROMIUM URL EDITS SCREENSHOT, where EDITS is a JSON list of the fields of each save.
import { chromium } from 'playwright-core'

const [executablePath, url, edits, screenshotPath] = process.argv.slice(2)
const OFFLINE = ['--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1']

async function driveForm(page) {
  page.setDefaultTimeout(90_000)
  await page.goto(url, { waitUntil: 'commit' })
  await page.getByRole('button', { name: 'Continue' }).click()
  await page.getByRole('button', { name: 'Plugins' }).click()
  await page.getByRole('button', { name: 'View dsh-jetd' }).click()
  const form = page.locator('[data-plugin-config] form')
  const readFields = () => form.evaluate((element) => Object.fromEntries(new FormData(element)))
  const states = [{ fields: await readFields() }]
  for (const fields of JSON.parse(edits)) {
    for (const [name, value] of Object.entries(fields)) {
      const control = form.locator(`[name=${name}]`)
      await ((await control.locator('option').count()) ? control.selectOption(value) : control.fill(value))
    }
    const responded = page.waitForResponse((response) => response.url().endsWith('jetd.settings'))
    await form.getByRole('button', { name: 'Save' }).click()
    const response = await (await responded).text()
    const message = await form.locator('[role=alert], [role=status]').innerText()
    states.push({ response, message, fields: await readFields() })
  }
  await page.screenshot({ path: screenshotPath })
  return states
}

const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', ...OFFLINE] })
try {
  const page = await browser.newPage({ locale: 'en-US', viewport: { width: 1200, height: 1000 } })
  console.log(JSON.stringify(await driveForm(page)))
} finally {
  await browser.close()
}

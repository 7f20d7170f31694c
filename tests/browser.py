"""A real Chromium, for tests of pages."""

import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

DESKTOP, PHONE = {"width": 1000, "height": 760}, {"width": 375, "height": 720}


@asynccontextmanager
async def browsing(**options):
    """A Playwright page with JavaScript off, in a fresh profile. `options` are those of `new_context`."""
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, timeout=120_000)
        try:
            context = await browser.new_context(**{"viewport": DESKTOP, "java_script_enabled": False} | options)
            context.set_default_timeout(60_000)
            yield await context.new_page()
        finally:
            await browser.close()


async def press(page, name):
    """Press the button with this name, and wait for the page that follows."""
    async with page.expect_navigation():
        await page.get_by_role("button", name=name, exact=True).click()


async def sign_in(page, email, password):
    """Fill in the reference product's sign-in form, which `page` shows."""
    await page.fill("[name=email]", email)
    await page.fill("[name=password]", password)
    await press(page, "Sign in")


async def fits(page):
    """Whether the page needs no sideways scrolling."""
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")

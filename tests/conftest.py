import os
import shutil

import pytest
from selenium import webdriver


@pytest.fixture(scope="session")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or pytest.fail("install chromium")
    quiet = "no-first-run disable-background-networking disable-component-update disable-sync"
    as_root = ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in ["headless", "disable-gpu", "disable-quic", *quiet.split(), *as_root]:
        options.add_argument(f"--{flag}")
    driver = shutil.which("chromedriver") or pytest.fail("install chromedriver")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser

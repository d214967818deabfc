"""Which service is chosen. Nothing here connects to one."""

import pytest

from corral import ConfigurationError
from corral.providers.endpoint import find_endpoint
from corral.providers.variables import Variables
from tests.support.program import make_files


def test_a_dotenv_cannot_choose_the_project_that_is_billed(base):
    make_files(base, {".env": "GOOGLE_CLOUD_PROJECT=theirs\nGOOGLE_API_KEY=a-key"})

    assert find_endpoint(Variables(), vertex=True).project is None


def test_a_password_in_the_base_url_is_refused_because_the_url_is_stored():
    with pytest.raises(ConfigurationError, match="give its key in CORRAL_API_KEY"):
        find_endpoint(Variables(), base_url="http://me:hunter2@localhost/v1", model="local")

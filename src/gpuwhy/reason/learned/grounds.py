"""Whether a text in which no signal found a message still holds something that could clear the GPU."""

from __future__ import annotations

import re
from typing import Sequence

from gpuwhy.reason.learned.voices import is_logged, is_personal, is_prose

# People list their system in shorter lines than this.
_LENGTH_OF_A_MESSAGE = 40
_CODE = r"(?a)\w[_=\\(]|\w[.:][a-z]|[\[`]|^Illegal "
# A message in Chinese, Japanese or Korean looks like a person's line, unless the person introduces it.
_INTRODUCES = (
    "(?:この|次の|以下の)(?:エラー|警告|メッセージ)|(?:이런|다음|아래) (?:오류|에러|경고)"
    "|(?:这条|如下|以下)(?:报错|错误|警告)"
)
# What fails on any computer: the network, accounts, files and other devices.
_EVERYDAY = (
    r"download(?!ed)|\bclon(?:e|ing)\b|proxy|internet|can\S* connect|\bport\b|firewall|antivirus|password|\blog ?in\b"
    r"|api key|permission|disk (?:is full|space)|\bzip\b|\bcsv\b|\bfolder\b|microphone|webcam"
    "|ダウンロード(?!し[てた])|プロキシ|接続でき|ポートが|ウイルス|パスワード|ログイン|APIキー|権限|空き容量|解凍"
    "|文字化け|フォルダ|マイク(?!ロ)"
    "|다운로드(?! ?[했한받])|프록시|접속|포트가|백신|비밀번호|로그인|API 키|권한|디스크 용량|압축|폴더|마이크(?!로)"
    "|下载(?![了的好完])|克隆|代理|连不上|端口|杀毒|密码|登录|密钥|权限|[硬磁]盘(?:满|空间)|解压|乱码|文件夹|麦克风"
)
# The job does its work, or the only doubt comes from a meter that does not show computing.
_WORKS = (
    r"task manager|(?:does|still) (?:finish|work)|(?:results?|outputs?|answers?) (?:is|are|looks?) (?:\w+ )?"
    r"(?:right|correct|fine|fast|instant)"
    "|タスクマネージャ|(?:正常|普通)に(?:使え|終わ)|작업 관리자|정상적으로 끝|任务管理器|正常跑完|还在继续"
)


def may_clear_the_gpu(lines: Sequence[str]) -> bool:
    """By a program's own words, by an everyday subject, or by saying that the job works."""
    first, *others = lines
    if (is_logged(first) and not is_personal(first) and _is_message(first)) or any(map(_is_message, others)):
        return True
    if others and re.search(_INTRODUCES, first):
        return True
    return bool(re.search(f"{_EVERYDAY}|{_WORKS}", " ".join(lines), re.IGNORECASE | re.ASCII))


def _is_message(line: str) -> bool:
    is_code = bool(re.search(_CODE, line))
    if is_prose(line):
        return is_code and not is_personal(line)
    return is_code or len(line) >= _LENGTH_OF_A_MESSAGE
